"""What the name of a column says about it. All of this is heuristic, and an option overrides it."""

import re
from collections.abc import Callable, Sequence
from functools import lru_cache

NAMESPACE = re.compile(r"^(?:params|metrics|config|summary|hparams|tags)[./]|^param_")

# Matched against the whole `key` of a name: the usual names, which win over all others.
USUAL_SIZE = (
    r"(n|num|number|numberof|no|seen|total)?(train|training|data|dataset|sample)?(set|data)?"
    r"(p|n|d|size|sizes|samples?|examples|tokens|instances|points)(train|training|seen)?|(n|num)(train|data)"
)
QUALIFIER = (
    "test|testing|val|valid|validation|eval|dev|heldout|generali[sz]ation|classification"
    "|mean|avg|average|final|top1|rate|pct|percent"
)
USUAL_MEASURE = (
    f"({QUALIFIER})*(errors?|err|loss|eps|epsilon|\u03b5|risk|mse|rmse|nll|crossentropy|perplexity"
    f"|accuracy|acc)({QUALIFIER})*"
)
REPEAT = "seed|trial|rep|repeat|replicate|repetition|fold"
SEED = rf"(random)?state(id)?|({REPEAT})(id|idx|index)?|(?!grammar).*seed"
LABEL = (
    r"(model|method|learner|algorithm|arch|architecture|optimizer|dataset|task|domain|curve|series|group)"
    r"(name)?"
)
RUN = r"(run|experiment|mlflowrun)?(name|id|uuid)|run|experiment|version|number"
STATUS = r"(run)?(state|status)"
METRIC_KEY = r"key|tag|variable|metric(name|key)?"
BARE_ERROR = r"err|errors?"

# Searched for among the `words` of a name.
ERROR = (
    "errors?|err|loss(es)?|risk|r?msl?e|mae|s?mape|nll|entropy|crossentropy|xent|ce|logloss|perplexity|ppl"
    "|wer|cer|bp[bcd]|bits|regret|fid|kl|brier|deviance|misclassification|minus|neg(ative)? log ?likelihood"
)
SCORE = (
    "accuracy|acc|f1|auc|auroc|auprc|precision|recall|map|m?iou|dice|r2|bleu|rouge[12l]?|ndcg|mrr|mcc|top[15]"
)
VAGUE_SCORE = "scores?|likelihood|loglik|logprob|neg"
MEASURE = rf"({ERROR}|{SCORE}|{VAGUE_SCORE})\d*"
SPREAD = (
    r"std|stdev|stddev|sd|se|sem|stderr|sigma|var|variance|deviation|standard|ci\d*|iqr|[xy]err|bars?|errorbars?"
    rf"|unc|uncertainty|^delta$|margin$|dy|pm|min|max|lo|hi|low|high|lower|upper|[pq]\d+"
    rf"|({ERROR}|{SCORE}|mean|y) err"
)
AVERAGE = "mean|avg|average|median"
TRAINING = "train|training"
DATA = (
    "samples|examples|tokens|sentences|images|instances|observations|datapoints|shots"
    "|(train|training|data|dataset|sample|corpus)( set| data)? (sizes?|frac|fraction)|^fraction$"
)
NOT_DATA = "test|val|valid|validation|eval|batch|per|sec|vocab"
STEP = "steps?|iters?|iterations?|updates"
EPOCH = "epochs?"
COMPUTE = r"[ptge]?flops?|compute|^c$"
MODEL_SIZE = (
    "n?params?|parameters?|weights|width|depth|layers|hidden|dim|dmodel|d model|heads|neurons|units|channels"
    "|capacity|(model|network|net) (size|scale)"
)
TUNING = "lr|learning rate|^rate$|dropout|decay|wd|momentum|batch|warmup"
CONDITION = "temperature|noise"
LOGARITHM = r"log2|log10|^ln \w+|^log (?!loss|lik|prob|perp|ppl|reg)\w+|log$"
BOOKKEEPING = (
    "time|runtime|walltime|timestamp|seconds|secs?|minutes|hours|duration|elapsed|date|created|updated"
    "|memory|throughput|unnamed|^index$|^history$|wall|per (s|second|step|iter)"
)
# What changes from run to run, and has no bearing on the error.
INCIDENTAL = (
    "id|idx|pid|job|uuid|uri|url|path|checkpoint|ckpt|notes?|comments?|gpus?|mem|cost|usd|energy|latency"
    "|^count$|seeds|runs|trials|folds|repeats|(n|num) (test|val|eval)|(test|val|eval) size"
    "|pred|predicted|prediction|fit|fitted|theory|baseline|chance|bound|residual|gap"
)
OTHER_SETTING = f"{STEP}|{EPOCH}|{COMPUTE}|{MODEL_SIZE}|{TUNING}|{CONDITION}|{BOOKKEEPING}"


@lru_cache(maxsize=4096)
def key(name: str) -> str:
    """`name` without case, punctuation, a tracker's prefix or a unit in brackets."""
    return re.sub(r"\([^()]*\)|\[[^\[\]]*\]|[\W_]", "", NAMESPACE.sub("", name[:200].casefold()))


@lru_cache(maxsize=4096)
def words(name: str) -> str:
    """'metrics.valLoss/top1' as 'val loss top1'."""
    spaced = re.sub(r"(?<=[a-z]{2})(?=[A-Z])", " ", NAMESPACE.sub("", name[:200]))
    return " ".join(re.findall(r"[^\W_]+", spaced.casefold()))


def is_called(name: str, pattern: str) -> bool:
    return bool(re.fullmatch(pattern, key(name)))


def mentions(name: str, *patterns: str) -> bool:
    return bool(re.search(rf"\b(?:{'|'.join(patterns)})\b", words(name)))


def split_chart_name(name: str) -> tuple[str, str]:
    """W&B heads a chart's columns 'run - metric'. Any other name is both."""
    run, _, metric = name.rpartition(" - ")
    return (run, metric) if run and not run.isdigit() else (name, name)


def is_spread(name: str) -> bool:
    """An error bar, or the end of a band. 'error (mean ± std)' is still the error."""
    if sign := re.search(r"±|\+/?-", name):
        return sign.start() == 0
    return mentions(split_chart_name(name)[1], SPREAD)


def is_data_size(name: str) -> bool:
    return is_called(name, USUAL_SIZE) or (mentions(name, DATA) and not mentions(name, NOT_DATA, MEASURE))


def is_scale(name: str) -> bool:
    """Whether `name` is something that scaling laws are laws of."""
    other_size = mentions(name, "size") and not mentions(name, NOT_DATA, STEP)
    return is_data_size(name) or mentions(name, MODEL_SIZE, COMPUTE) or other_size


def is_counter(name: str) -> bool:
    return mentions(name, STEP, EPOCH)


@lru_cache(maxsize=4096)
def size_rank(name: str) -> int | None:
    """How readily `name` is taken for the size: 0 first, and None never."""
    if is_called(name, USUAL_SIZE):
        return 0
    if " - " in name or mentions(name, MEASURE, BOOKKEEPING, NOT_DATA, SPREAD):
        return None
    tests = (
        is_data_size(name),
        mentions(name, "global step"),
        mentions(name, STEP),
        mentions(name, EPOCH),
        mentions(name, COMPUTE, "n?params|parameters|model size|^x$"),
    )
    return tests.index(True) + 1 if any(tests) else None


@lru_cache(maxsize=4096)
def measure_rank(name: str) -> int | None:
    """How readily `name` is taken for the error or the score: 0 first, and None only if nothing else is."""
    metric = split_chart_name(name)[1]
    if is_spread(name):
        return None
    if is_called(metric, USUAL_MEASURE):
        return 0
    if not mentions(metric, MEASURE):
        return None
    return 2 if mentions(metric, TRAINING) else 1


def best_ranked(free: Sequence[str], rank: Callable[[str], int | None]) -> list[str]:
    ranks = {name: found for name in free if (found := rank(name)) is not None}
    least = min(ranks.values(), default=None)
    return [name for name, found in ranks.items() if found == least]


def is_error(name: str) -> bool:
    metric = split_chart_name(name)[1]
    return mentions(metric, rf"({ERROR})\d*", "^1") or (
        is_called(metric, USUAL_MEASURE) and "acc" not in key(metric)
    )


def is_score(name: str) -> bool:
    """Whether higher is surely better."""
    metric = split_chart_name(name)[1]
    return not is_error(name) and (mentions(metric, rf"({SCORE})\d*") or is_called(metric, USUAL_MEASURE))


def is_percentage(name: str) -> bool:
    return bool(re.search(r"%|pct|percent", split_chart_name(name)[1], re.IGNORECASE))


def what_is_measured(name: str) -> tuple[str, ...]:
    """The words that 'cnn_val_loss' shares with 'mlp_val_loss', but not with 'cnn_test_loss'."""
    if (metric := split_chart_name(name)[1]) != name:
        return (metric,)
    found = [re.fullmatch(rf"({ERROR}|{SCORE}|{VAGUE_SCORE}|{QUALIFIER})\d*", w) for w in words(name).split()]
    return tuple(sorted(match[1] for match in found if match))


def split_repeat(name: str) -> tuple[str, str | None]:
    """The curve and the repeat that a column of a wide table holds: 'cnn_seed2' is repeat 2 of 'cnn'."""
    curve = split_chart_name(name)[0][:200]
    # The runs of a chart are numbered whatever they hold.
    stems = REPEAT if curve != name else f"{REPEAT}|run|split"
    found = re.search(rf"(?<![a-z])(?:{stems})[\W_]*(\d+)", curve, re.IGNORECASE) or re.fullmatch(
        rf"(?:{USUAL_MEASURE})(?P<number>\d+)", words(curve).replace(" ", "")
    )
    if not found:
        return curve, None
    if "number" in found.groupdict():
        return "", found["number"]
    return (curve[: found.start()] + curve[found.end() :]).strip(" _-./,()[]"), found[1]

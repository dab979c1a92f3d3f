"""Compile every kernel for each architecture, and print what it needs as JSON. `--all` tries every tile."""

import json
import sys

import torch
import triton
from triton.backends.compiler import GPUTarget

from zipf_rhm.empirics.engine import fused, kernels, tiles

EVERY = "--all" in sys.argv
GATHER = {"S": 2, "WIDTH": 1024, "ROWS": fused.COPY_ROWS, "COLUMNS": fused.COPY_COLUMNS}
SUM = {"WIDTH": 1024, "FAN_IN": fused.FAN_IN, "GROUPS": fused.COPY_ROWS, "COLUMNS": fused.COPY_COLUMNS}


def variants(dtype):
    yield kernels.gather_relu, "*T *i32 *T i64", GATHER
    yield kernels.segment_sum, "*T *i32 *i32 *i32 *fp32 i64", SUM
    for kernel, types, shapes in [
        (kernels.readout_loss, "*T *i32 *T *i64 *fp32 *fp32 *T i64", tiles.FORWARD_TILES),
        (kernels.readout_backward, "*T *i32 *T *T *T *fp32 i64 i32", tiles.BACKWARD_TILES),
    ]:
        for shape in shapes if EVERY else shapes[:1]:
            yield kernel, types, tiles.launch_constants(shape, 2, 1024, 100, dtype)


for architecture in (80, 86, 90):
    for name, dtype in {"bf16": torch.bfloat16, "fp32": torch.float32}.items():
        if dtype == torch.float32 and architecture != 86 and not EVERY:
            continue
        for kernel, types, given in variants(dtype):
            constants = {key: value for key, value in given.items() if key.isupper()}
            options = {key: value for key, value in given.items() if key.islower()}
            types = types.replace("T", name).split()
            signature = dict(zip(kernel.arg_names, types, strict=False)) | dict.fromkeys(
                constants, "constexpr"
            )
            # A launch tells the compiler that torch's tensors are aligned.
            aligned = {(i,): [["tt.divisibility", 16]] for i, kind in enumerate(types) if kind[0] == "*"}
            source = triton.compiler.ASTSource(kernel, signature, constants, aligned)
            compiled = triton.compile(source, GPUTarget("cuda", architecture, 32), options)
            needs = {"shared": compiled.metadata.shared, "barriers": compiled.asm["ptx"].count("bar.sync")}
            print(json.dumps({"sm": architecture, "kernel": kernel.__name__, "type": name} | given | needs))

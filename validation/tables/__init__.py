"""From a user's file to measured curves."""

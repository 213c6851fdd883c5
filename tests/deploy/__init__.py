"""Packages, containers and the cluster examples, on real tools. `.ci/run deploy` runs them."""

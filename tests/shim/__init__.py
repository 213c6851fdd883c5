"""Tests of the shim, and the helpers that the GPU tests share with them."""

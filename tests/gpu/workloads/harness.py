"""What the workloads share. Each ends by printing one line of JSON with a hash of each result."""

import hashlib
import json
import os
import tempfile

import numpy


def report(results, **more):
    hashes = {}
    for name, values in results.items():
        array = numpy.ascontiguousarray(values)
        assert numpy.isfinite(array).all() and array.any(), f"{name} is not a real result"
        hashes[name] = hashlib.sha256(array.tobytes()).hexdigest()
    print(json.dumps({"results": hashes, **more}))


def run_torch(compute):
    """With WORKLOAD_PROFILE set, also gives the number of kernels that the profiler saw."""
    os.environ["CUBLAS_WORKSPACE_CONFIG"] = ":4096:8"
    import torch

    def results():
        torch.manual_seed(1)
        return {name: value.detach().cpu().numpy() for name, value in compute().items()}

    torch.use_deterministic_algorithms(True, warn_only=True)
    if not os.environ.get("WORKLOAD_PROFILE"):
        return report(results())
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]) as profiler:
        values = results()
    with tempfile.NamedTemporaryFile("r", suffix=".json") as trace:
        profiler.export_chrome_trace(trace.name)
        with open(trace.name) as written:
            events = json.load(written)["traceEvents"]
    return report(values, profiled_kernels=sum(event.get("cat") == "kernel" for event in events))


def train(model, inputs, labels, optimizer, steps=3):
    import torch

    for _ in range(steps):
        optimizer.zero_grad()
        loss = torch.nn.functional.cross_entropy(model(inputs).float(), labels)
        loss.backward()
        optimizer.step()
    return {"loss": loss, "weights": torch.cat([item.flatten() for item in model.parameters()])}

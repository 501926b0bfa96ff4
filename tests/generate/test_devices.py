"""Hardware that will not do is named, with the remedy, before anything is downloaded."""

from pathlib import Path

import pytest
import torch

from generate.models import memory
from generate.models.accelerator import Accelerator
from generate.models.devices import choose_device
from generate.models.memory import GIB
from tests import trees
from tests.conftest import command

CUDA_13 = ["sm_75", "sm_80", "sm_86", "sm_90", "sm_100", "sm_120", "compute_120"]
V100, RTX_4090, H100 = ("Tesla V100", (7, 0)), ("RTX 4090", (8, 9)), ("H100", (9, 0))


@pytest.fixture
def machine(monkeypatch):
    """Pretend to have these cards, and fail on any download."""
    monkeypatch.setattr("huggingface_hub.snapshot_download", lambda *_, **__: pytest.fail("downloaded"))
    monkeypatch.setenv("PATH", str(Path("bin").absolute()))
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    monkeypatch.setattr(torch.version, "cuda", "13.0")

    def install(*cards, driver=True, free=80, kernels=CUDA_13):
        def start():
            raise RuntimeError("The NVIDIA driver on your system is too old (found version 12020). Please update")

        facts = {
            "is_available": lambda: bool(cards) and driver,
            "device_count": lambda: len(cards),
            "get_arch_list": lambda: kernels,
            "get_device_name": lambda device: cards[torch.device(device).index if str(device)[0] == "c" else device][0],
            "get_device_capability": lambda device: cards[device.index if str(device)[0] == "c" else device][1],
            "set_device": lambda _: None,
            "init": start,
        }
        for name, fact in facts.items():
            monkeypatch.setattr(torch.cuda, name, fact)
        monkeypatch.setattr("generate.models.accelerator.available_bytes", lambda _: free * GIB)

    return install


def refusal(*options):
    message = command("generate", trees.otb(), *options, status=2).stderr
    assert not Path("dtllm-vlt-run").exists()
    return message


def test_no_card(machine):
    machine()
    assert "17 GiB of free memory. There is none here.\nAdd --preset small" in refusal()
    assert "no CUDA GPU" in refusal("--preset", "small", "--device", "cuda")
    assert Accelerator(None).gpu_fault is None


@pytest.mark.parametrize("options", [[], ["--device", "cuda"], ["--preset", "small", "--device", "cuda:0"]])
def test_an_old_driver_or_card_is_named(machine, options):
    machine(H100, driver=False)
    assert "An NVIDIA GPU is here" in refusal(*options)
    trees.write("bin/nvidia-smi", "#!/bin/sh\necho 'NVIDIA H100, 535.54.03'").chmod(0o755)
    message = refusal(*options)
    assert all(words in message for words in ("H100 with driver 535.54.03", "too old", "580 or later"))

    machine(V100)
    message = refusal(*options)
    assert all(words in message for words in ("Tesla V100 has compute capability 7.0", "only for 7.5, 8.0", "12.6"))


def test_the_small_preset_falls_back_to_the_cpu_and_says_why(machine, monkeypatch):
    machine(V100)
    worker = Accelerator(None)
    assert worker.device.type == "cpu" and "Tesla V100" in worker.gpu_fault
    assert Accelerator("cpu").gpu_fault is None

    machine(driver=False)
    trees.write("bin/nvidia-smi", "#!/bin/sh\necho 'NVIDIA H100, 580.1'").chmod(0o755)
    monkeypatch.setattr(torch.version, "cuda", None)
    assert "built without CUDA" in Accelerator(None).gpu_fault


def test_the_first_card_with_kernels_is_chosen(machine):
    machine(V100, RTX_4090)  # 8.6's machine code runs on 8.9
    assert choose_device(None) == choose_device("cuda:1") == torch.device("cuda", 1)
    assert "sees 2 CUDA devices" in refusal("--device", "cuda:2")
    machine(("Next", (13, 0)))  # from PTX
    assert choose_device(None).type == "cuda"
    machine(("Next", (13, 0)), kernels=["sm_80", "sm_90"])
    assert "a newer PyTorch" in refusal()


def test_too_little_memory(machine, monkeypatch):
    machine(H100, free=16.5)
    assert "needs 17 GiB of free memory in bfloat16, and H100 has 16.5" in refusal()
    assert "needs 18 GiB of free memory in bfloat16, and this machine has 16.5" in refusal(
        "--device", "cpu", "--precision", "bfloat16"
    )
    machine(free=24)
    monkeypatch.setattr("generate.models.accelerator.best_precision", lambda _: "float32")
    message = refusal("--device", "cpu")
    assert "needs 35 GiB" in message and "With --precision bfloat16 it needs 18" in message


@pytest.mark.parametrize(
    ("line", "top", "limit", "used"),
    [
        ("0::/job/step", "", "memory.max", "anon"),
        ("4:memory:/job/step", "memory", "memory.limit_in_bytes", "total_rss"),
    ],
)
def test_a_jobs_memory_limit_counts(line, top, limit, used):
    trees.write("proc/self/cgroup", f"3:cpu:/other\n{line}\n")
    for group, allowed in (("job", "5000"), ("job/step", "max")):
        trees.write(Path("sys/fs/cgroup", top, group, limit), allowed)
        trees.write(Path("sys/fs/cgroup", top, group, "memory.stat"), f"file 3000\n{used} 1000\n")
    assert memory.available_host_bytes(Path()) == 4000

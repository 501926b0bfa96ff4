"""The batched rival of `perf osprey` must do the job that it is timed on."""

import pytest
import torch

from generate.describe.osprey import checkpoint
from generate.describe.osprey.config import CONFIG_7B
from perf import rivals, synthetic
from perf.measure import blank_jobs, blank_targets
from perf.workload import Workload
from tests.generate.test_segment import EXACT


@pytest.mark.parametrize("cache", ["dynamic", "static"])
def test_sharing_the_prefix_changes_no_answer_and_reads_it_once(monkeypatch, cache):
    torch.manual_seed(0)
    sizes = {"hidden_size": 64, "intermediate_size": 64, "num_attention_heads": 2, "num_key_value_heads": 2}
    model = checkpoint.empty_model(CONFIG_7B | sizes | {"num_hidden_layers": 1}, {})
    model.vision = torch.nn.Identity()
    model.language.to_empty(device="cpu").load_state_dict(
        {
            name: 4 * synthetic.random_tensor(name, each.shape, EXACT)
            for name, each in model.language.state_dict().items()
        }
    )
    model.language.model.rotary_emb = type(model.language.model.rotary_emb)(model.language.config)
    tokens, generate = (torch.randn(1024, 64), torch.randn(2, 64)), model.language.generate
    monkeypatch.setattr(rivals.UpstreamOsprey, "encode", lambda _, inputs: [tokens] * len(inputs))
    monkeypatch.setattr(model.language, "generate", lambda **options: generate(**options | {"do_sample": False}))
    targets = blank_targets(blank_jobs([4]))
    workload, read = Workload(targets), []
    expected = [each.captions for each in rivals.UpstreamOsprey(model, workload, EXACT).describe(targets)]

    model.language.model.layers[0].mlp.register_forward_pre_hook(lambda _, inputs: read.append(inputs[0].shape[1]))
    batched = rivals.BatchedOsprey(model, workload, EXACT, rivals.Setting(2, cache=cache))
    assert [each.captions for each in batched.describe(targets)] == expected
    assert [length for length in read if length > 1] == [1072, 21, 17] * 2

"""Other people's models on the device: ./dev python --peers -m tests.pytorch.real_models [CHECK...]

They need the peers' environment, which has no pytest. Long tests run this there.
"""

import copy
import sys
import warnings

import timm
import torch
import transformers

import tilepool as tp
import tilepool.torch
from bench import pytorch_models
from tests.support.pytorch import DEVICE, assert_close, moved


def ways(model):
    """On the device: eager, and then compiled."""
    for is_compiled in (False, True):
        torch.compiler.reset()
        copied = moved(model, DEVICE)
        if is_compiled:
            copied.forward = torch.compile(copied.forward, backend="tilepool")
        yield copied


@torch.no_grad()
def inference():
    for work in pytorch_models.WORKS:
        if work.result != "loss":
            model = work.load()
            batch = {name: each[:2] for name, each in work.batch().items()}
            for each in ways(model):
                assert_close(
                    each(**moved(batch, DEVICE))[work.result], model(**batch)[work.result], 2e-3
                )


def generation():
    tokenizer = transformers.AutoTokenizer.from_pretrained(
        pytorch_models.LANGUAGE_MODEL, padding_side="left"
    )
    prompts = tokenizer(
        ["The capital of France is", "1, 2, 3, 4, 5,"], return_tensors="pt", padding=True
    )
    model = pytorch_models.load_language_model()
    greedy = model.generate(**prompts, max_new_tokens=12, do_sample=False)
    for each in ways(model):
        inputs = moved(dict(prompts), DEVICE) | dict(max_new_tokens=12)
        assert_close(each.generate(**inputs, do_sample=False), greedy)
        draws = []
        for seed in (0, 0, 1):
            torch.manual_seed(seed)
            draws.append(each.generate(**inputs, do_sample=True, top_k=5, top_p=0.95).cpu())
        assert draws[0].tolist() == draws[1].tolist() != draws[2].tolist()
        # The CPU agrees that each token which was drawn is among the five likeliest.
        start = prompts.input_ids.shape[1]
        likeliest = model(draws[2][1:]).logits[0, start - 1 : -1].topk(5).indices
        assert (likeliest == draws[2][1, start:, None]).any(1).all()


def fine_tuning():
    """Without dropout, whose masks differ between devices."""
    model = pytorch_models.load_distilbert().eval()
    batches = [pytorch_models.labelled(pytorch_models.tokens(4, 32), 2) for _ in range(50)]

    def steps(model):
        optimizer = torch.optim.AdamW(model.parameters(), 2e-5)
        schedule = transformers.get_linear_schedule_with_warmup(optimizer, 5, len(batches))
        for batch in batches:
            loss = model(**moved(batch, model.device)).loss
            loss.backward()
            torch.nn.utils.clip_grad_norm_(model.parameters(), 1)
            optimizer.step()
            schedule.step()
            optimizer.zero_grad()
            yield loss.item()

    losses, states = [], []
    for loss in steps(moved(model, DEVICE)):
        losses.append(loss)
        states.append((torch.tilepool.memory_allocated(), pool.status().compilations))
    expected = list(steps(model))
    print(
        "the losses differ by at most",
        max(abs(a - b) for a, b in zip(losses, expected, strict=True)),
    )
    assert_close(losses, expected, 2e-3)
    assert len(set(states[2:])) == 1, states


def architectures():
    """Small, with random weights, and with their gradients."""
    sizes = dict(vocab_size=100, hidden_size=32, num_hidden_layers=1, num_attention_heads=4)
    ids = torch.randint(3, 100, (2, 12))
    text = dict(
        input_ids=ids,
        labels=ids,
        attention_mask=(torch.arange(12) < torch.tensor([[12], [9]])).long(),
    )
    image = dict(x=torch.randn(2, 3, 32, 32))
    config = transformers.AutoConfig.for_model
    causal = transformers.AutoModelForCausalLM.from_config
    t5 = config("t5", d_kv=8, d_ff=48, decoder_start_token_id=0, num_decoder_layers=1, **sizes)
    swin = dict(img_size=32, window_size=4, embed_dim=16, depths=(2, 1), num_heads=(2, 2))
    for model, batch in [
        (causal(config("gpt2", **sizes)), text),
        (causal(config("mixtral", num_key_value_heads=2, intermediate_size=48, **sizes)), text),
        (causal(config("mamba", **sizes)), text),
        (transformers.AutoModelForSeq2SeqLM.from_config(t5), text),
        (timm.create_model("swin_tiny_patch4_window7_224", **swin), image),
        (timm.create_model("convnext_atto", depths=(1,) * 4, dims=(8,) * 4), image),
    ]:
        expected = gradients(copy.deepcopy(model.eval()), batch)
        for each in ways(model):
            assert_close(gradients(each, moved(batch, DEVICE)), expected, 1e-3)
        print(type(model).__name__, "agrees", flush=True)


def gradients(model, batch):
    output = model(**batch)
    loss = output.square().mean() if isinstance(output, torch.Tensor) else output.loss
    return loss, torch.autograd.grad(loss, list(model.parameters()), materialize_grads=True)


CHECKS = {check.__name__: check for check in (inference, generation, fine_tuning, architectures)}

if __name__ == "__main__":
    warnings.simplefilter("error", tilepool.torch.FallbackWarning)
    transformers.logging.set_verbosity_error()
    with tp.connect() as pool:
        tilepool.torch.use(pool)
        for name in sys.argv[1:] or CHECKS:
            torch.manual_seed(0)
            CHECKS[name]()
            print(name, "passed", flush=True)

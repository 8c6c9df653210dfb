import pytest

from treebias.core.settings import Architecture, LstmArchitecture, RotaryArchitecture

TEXT = ["the old ferry left the harbor at dawn , and 10 000 owls flew [ MASK ] über it"] * 3
ARCHITECTURES = {
    "bert": Architecture(2, 16, 2, 40, 0.1),
    "modernbert": RotaryArchitecture(2, 16, 2, 40, 0.1, 2),
    "gpt2": Architecture(2, 16, 2, 40, 0.1),
    "lstm": LstmArchitecture(3, 8, 12, 4, 2, 1.0),
}


@pytest.fixture(scope="session")
def folders(tmp_path_factory):
    return save_tiny_models(tmp_path_factory)


def save_tiny_models(tmp_path_factory):
    """Save a tiny model of each kind, and give their folders."""
    import torch

    from treebias.branching.training import new_model
    from treebias.core.text import train_tokenizer, train_wordpiece
    from treebias.data.models.saving import save_model

    saved = {}
    for kind, architecture in ARCHITECTURES.items():
        tokenizer = (
            train_wordpiece(TEXT, 90) if "bert" in kind else train_tokenizer(TEXT, 290, True)
        )
        saved[kind] = tmp_path_factory.mktemp(kind)
        model = new_model(kind.removeprefix("modern"), architecture, tokenizer, seed=0)
        for weight in model.parameters():  # so that attention is far from even
            weight.data += 0.3 * torch.randn_like(weight)
        save_model(model, tokenizer, saved[kind])
    return saved

"""Pictures are read whole, and a pretrained model stays the one that was fitted with."""

import shutil

import numpy as np
import pandas as pd
import pytest
import torch
import transformers
from PIL import Image, ImageDraw

import semiprior as sp
from semiprior.features import backbones, pictures

SMALL = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 1}
PATCHES = {"image_size": 32, "patch_size": 8, "num_attention_heads": 1, **SMALL}


def saved(folder, model):
    model.save_pretrained(folder)
    crop = {"height": 32, "width": 32}
    transformers.BitImageProcessorPil(size={"shortest_edge": 36}, crop_size=crop).save_pretrained(
        folder
    )
    return str(folder)


@pytest.fixture(scope="module")
def vit(tmp_path_factory):
    torch.manual_seed(0)
    model = transformers.Dinov2Model(transformers.Dinov2Config(**PATCHES))
    return saved(tmp_path_factory.mktemp("vit"), model)


def vectors(model, folder, images, crops=False):
    paths = [str(folder / f"{at}.tiff") for at in range(len(images))]
    for image, path in zip(images, paths, strict=True):
        image.save(path)
    return backbones.image_backbone(model, "cpu", crops)(paths)


def drawn(ground, colour, shape="rectangle", size=(60, 60)):
    image = Image.new("RGBA", size, ground)
    getattr(ImageDraw.Draw(image), shape)((5, 5, 50, 50), fill=colour)
    return image


@pytest.mark.parametrize(("colour", "ground"), [("black", "white"), ("white", "black")])
def test_a_shape_on_transparent_ground_is_seen_against_its_opposite(vit, tmp_path, colour, ground):
    images = [drawn((0, 0, 0, 0), colour, "ellipse"), drawn(ground, colour, "ellipse")]
    clear, opaque, square = vectors(vit, tmp_path, [*images, drawn((0, 0, 0, 0), colour)])
    np.testing.assert_allclose(clear, opaque, atol=1e-5)
    assert not np.allclose(clear, square, atol=1e-4)


def test_the_sides_count_but_not_for_a_stored_model_that_never_saw_them(vit, tmp_path):
    images = [drawn("white", colour, size=(600, 200)) for colour in ("white", "red")]
    assert not np.allclose(*vectors(vit, tmp_path, images), atol=1e-4)
    np.testing.assert_allclose(*vectors(vit, tmp_path, images, crops=True), atol=1e-6)


@pytest.mark.parametrize("kind", [np.uint16, np.float32])
@pytest.mark.parametrize("brightest", [20, 240])
def test_deep_pictures_keep_their_brightness(kind, brightest):
    grey = np.linspace(0, brightest, 64).reshape(8, 8).round()
    deep = (grey * 257 if kind is np.uint16 else grey / 255).astype(kind)
    deep[0, 0] = np.nan if kind is np.float32 else 0
    np.testing.assert_allclose(
        pictures.whole(Image.fromarray(deep), 8, 8, "")[..., 0], grey, atol=0.01
    )


def test_floats_of_no_known_range_are_refused():
    with pytest.raises(sp.DataError, match=r"scan.tiff: its pixels run from -1000 to 3000"):
        pictures.whole(Image.fromarray(np.float32([[-1000, 3000]])), 8, 8, "scan.tiff")


def test_a_model_without_a_class_token_gives_the_mean_of_its_map(tmp_path):
    sizes = {"hidden_sizes": [4, 4, 4, 8], "depths": [1] * 4, "strides": [2] * 4}
    network = transformers.PoolFormerModel(transformers.PoolFormerConfig(**sizes)).eval()
    model = saved(tmp_path / "model", network)
    image = drawn("white", "red", size=(32, 32)).convert("RGB")
    processor = transformers.BitImageProcessorPil(do_resize=False, do_center_crop=False)
    hidden = network(**processor([image], return_tensors="pt")).last_hidden_state
    np.testing.assert_allclose(
        vectors(model, tmp_path, [image]), hidden.mean((2, 3)).detach(), atol=1e-5
    )


def test_a_masked_autoencoder_hides_nothing(tmp_path):
    network = transformers.ViTMAEModel(transformers.ViTMAEConfig(initializer_range=0.5, **PATCHES))
    first, second = vectors(
        saved(tmp_path / "model", network), tmp_path, [drawn("white", "red")] * 2
    )
    np.testing.assert_allclose(first, second, atol=1e-4)


@pytest.mark.parametrize("harm", ["chunk", "exif"])
def test_a_broken_picture_is_named(tmp_path, harm):
    noise = Image.fromarray(np.random.default_rng(0).integers(0, 255, (200, 200, 3), np.uint8))
    noise.save(path := tmp_path / "bad.png", exif=b"Exif\0\0nonsense" * (harm == "exif"))
    if harm == "chunk":
        head, _, tail = path.read_bytes().rpartition(b"IDAT")
        path.write_bytes(head + b"\0\1\2\3" + tail)
    with pytest.raises(sp.DataError, match=r"bad.png: this is not a readable image"):
        pictures.opened(str(path))


@pytest.fixture
def hub(bert, tmp_path, monkeypatch):
    """Puts a commit of the model `some/encoder` into a cache of the hub's, and makes it `main`."""
    from huggingface_hub import constants, get_session

    def send(client, request, **options):
        if "some/encoder" in str(request.url):
            pytest.fail("the hub was asked for a model that is here")
        raise ConnectionError

    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "hub"))
    monkeypatch.setattr(type(get_session()), "send", send)
    repository = tmp_path / "hub" / "models--some--encoder"

    def publish(digit):
        snapshot = shutil.copytree(bert, repository / "snapshots" / (digit * 40))
        torch.manual_seed(int(digit))
        transformers.BertModel(transformers.BertConfig.from_pretrained(bert)).save_pretrained(
            snapshot
        )
        (repository / "refs").mkdir(exist_ok=True)
        (repository / "refs" / "main").write_text(digit * 40)

    return publish


def test_an_update_on_the_hub_neither_breaks_a_model_nor_mixes_vectors(hub, orders, tmp_path):
    def fitted():
        model = sp.SemiSupervisedClassifier(method="supervised", text="text", steps=20)
        model.set_params(text_model="some/encoder", random_state=0)
        return model.fit(orders[["text"]], orders.text.str.contains("pho"))

    hub("1")
    fitted().save(tmp_path / "m")
    before = sp.text_vectors(orders.text, "some/encoder")
    hub("2")
    assert fitted().features_[0].revision == "2" * 40
    assert not np.allclose(sp.text_vectors(orders.text, "some/encoder"), before, atol=0.01)
    backbones.text_backbone.cache_clear()
    stored = sp.load(tmp_path / "m")
    assert stored.features_[0].revision == "1" * 40 and len(stored.predict(["pho in kew"])) == 1


def test_truncated_weights_are_named(bert, tmp_path):
    weights = shutil.copytree(bert, tmp_path / "cut") / "model.safetensors"
    weights.write_bytes(weights.read_bytes()[:-100])
    with pytest.raises(sp.SemipriorError, match="cut` cannot be loaded"):
        sp.text_vectors(["pho"], str(weights.parent))


def test_a_tokenizer_without_padding_gives_each_text_its_own_vector(bert, tmp_path):
    folder = str(shutil.copytree(bert, tmp_path / "bare"))
    transformers.AutoTokenizer.from_pretrained(bert, pad_token=None).save_pretrained(folder)
    texts = ["pho", "i want pizza in kings cross"]
    np.testing.assert_allclose(
        sp.text_vectors(texts, folder), sp.text_vectors(texts, bert), atol=1e-5
    )


def test_a_tagger_reads_by_the_encoder_of_an_encoder_decoder(bert, orders, tmp_path):
    tokenizer = transformers.AutoTokenizer.from_pretrained(bert)
    sizes = {
        f"{side}_{key}": 1
        for side in ("encoder", "decoder")
        for key in ("layers", "attention_heads")
    }
    config = transformers.BartConfig(vocab_size=len(tokenizer), d_model=16, **sizes)
    for part in (transformers.BartModel(config), tokenizer):
        part.save_pretrained(tmp_path)
    tagger = sp.SemiSupervisedTagger(text_model=tmp_path, random_state=0)
    assert tagger.fit(orders.text, orders.tags).score(orders.text, orders.tags) > 0.9


def test_bmes_tags_come_back_as_they_were_spelt(bert):
    texts = pd.Series(["i want pad thai pizza", "pho tonight", "kings cross is open"] * 4)
    tags = ["O O B-x M-x E-x", "S-x O", "B-y E-y O O"] * 4
    tagger = sp.SemiSupervisedTagger(text_model=bert, random_state=0).fit(texts, tags)
    assert (tagger.scheme_, tagger.predict(texts), tagger.score(texts, tags)) == ("BMES", tags, 1)


def test_spans_keep_their_keys(bert, tmp_path):
    spans = [[{"start_offset": 7, "end_offset": 10, "label": "dish"}]] * 4
    tagger = sp.SemiSupervisedTagger(text_model=bert, random_state=0)
    tagger.fit(["i want pho"] * 4, spans).save(tmp_path / "m")
    assert sp.load(tmp_path / "m").predict(["i want pho"]) == [[spans[0][0] | {"text": "pho"}]]

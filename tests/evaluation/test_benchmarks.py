import shlex
import shutil
from pathlib import Path

import pytest

import fastta
from fastta.cli import build_parser, main
from fastta.cli.data import SUITES as SUITE_FLAGS
from fastta.demo import MODEL
from fastta.evaluation import experiment
from fastta.evaluation.benchmarks import BENCHMARKS, CIFAR100, CORRUPTIONS, SUITES, find_benchmark
from fastta.evaluation.contenders import choose_contenders
from fastta.evaluation.datasets import find_sources
from fastta.evaluation.published import published_figure
from fastta.models.views import ViewOptions
from tests.evaluation import trees
from tests.test_docs import BLOCK, commands_in, text_of

pytestmark = pytest.mark.filterwarnings("ignore:.*do not compare with published")


def read(root, name, severity=5):
    benchmark = find_benchmark(name, severity)
    return benchmark.read(root / benchmark.folder)


def named(images):
    return {
        Path(path).parent.name: images.classes.names[label]
        for path, label in zip(images.paths, images.labels, strict=True)
    }


def test_the_suites_hold_the_papers_data_sets():
    assert [len(SUITES[suite]) for suite in SUITE_FLAGS] == [10, 5, 45]
    assert len(set(BENCHMARKS)) == 60
    assert len(set(CIFAR100)) == 100
    assert sorted(CIFAR100) == CIFAR100


@pytest.mark.parametrize("name", trees.SPLITS)
def test_a_split_file_gives_its_test_rows(tmp_path, name):
    trees.write_split(tmp_path, name)
    images = read(tmp_path, name)
    assert images.labels == [0, 0, 1, 1, 2, 2]
    assert images.classes.prompts(["{}"]) == [["red ring"], ["blue star"], ["square"]]


def test_aircraft_names_may_hold_spaces_and_slashes(tmp_path):
    trees.write_aircraft(tmp_path)
    images = read(tmp_path, "aircraft")
    assert [images.classes.names[label] for label in images.labels] == ["F/A-18", "Cessna 172"]


def test_imagenet_v2_folders_are_numbers_not_strings(tmp_path):
    trees.write_wordnet(tmp_path, "imagenet-v2")
    assert named(read(tmp_path, "imagenet-v2")) == {str(n): f"class {n}" for n in range(12)}


@pytest.mark.parametrize("name", ["imagenet-a", "imagenet-r"])
def test_a_subset_of_imagenet_is_scored_among_its_own_classes(tmp_path, name):
    trees.write_wordnet(tmp_path, name)
    images = read(tmp_path, name)
    assert images.classes.names == ("class 3", "class 7", "class 11")
    assert images.labels == [0, 1, 2]


@pytest.mark.parametrize("name", trees.WORDNET)
def test_readme_files_are_neither_classes_nor_images(tmp_path, name):
    trees.write_wordnet(tmp_path, name)
    images = read(tmp_path, name)
    assert len(images.paths) == len(images.classes.names) == len(trees.WORDNET[name][2])


@pytest.mark.parametrize("severity", [1, 3, 5])
def test_a_severity_is_its_own_fifth_of_the_rows(tmp_path, severity):
    trees.write_cifar(tmp_path, 100)
    images = read(tmp_path, "cifar100-c/fog", severity)
    shades = [images.image(row).getpixel((0, 0))[0] for row in range(len(images.paths))]
    assert shades == [10 * severity + number for number in range(4)]
    assert [images.classes.names[i] for i in images.labels] == ["bear", "bicycle", "apple", "worm"]


def test_imagenet_c_is_read_at_the_severity_asked_for(tmp_path):
    trees.write_wordnet(tmp_path, "imagenet-c/fog")
    with pytest.raises(FileNotFoundError, match="fog/4/"):
        read(tmp_path, "imagenet-c/fog", 4)
    with pytest.raises(ValueError, match="severity"):
        read(tmp_path, "imagenet-c/fog", 0)


@pytest.mark.parametrize("lost", ["split_zhou_DescribableTextures.json", "images/square/1.jpg"])
def test_a_missing_file_shows_the_tree_and_the_source(tmp_path, capsys, lost):
    trees.write_split(tmp_path, "dtd")
    (tmp_path / "dtd" / lost).unlink()
    assert main(["eval", "dtd", "--root", str(tmp_path)]) == 1
    cause, *expected = capsys.readouterr().err.splitlines()
    assert str(tmp_path / "dtd" / lost) in cause
    assert [line.split()[0] for line in expected[1:3]] == [
        "images/",
        "split_zhou_DescribableTextures.json",
    ]
    assert "github.com/KaiyangZhou/CoOp" in expected[-1]


def test_a_split_file_sorted_by_class_reaches_the_method_shuffled(tmp_path):
    trees.write_split(tmp_path, "dtd", each=4)
    seen = []

    class Spy:
        def __init__(self, text):
            self.text = text

        def step(self, features):
            seen.append(features)
            return features @ self.text.T

    arguments = {"root": tmp_path, "model": MODEL, "seeds": 1}
    fastta.evaluate("dtd", Spy, streams="given", **arguments)
    listed = seen[0]  # the later steps check for looking ahead
    seen.clear()
    fastta.evaluate("dtd", Spy, **arguments)
    run = seen[0]
    classes = (run @ listed.T).argmax(1) // 4
    assert classes.bincount().tolist() == [4, 4, 4]
    assert len(classes.unique_consecutive()) > 6


def test_each_data_set_brings_its_templates_views_and_values(tmp_path):
    trees.write_split(tmp_path, "eurosat")
    trees.write_wordnet(tmp_path, "imagenet-r")
    eurosat, rendition = find_sources(["eurosat", "imagenet-r"], tmp_path, 5, None)
    assert eurosat.templates(None) == ("a centered satellite photo of {}.",)
    assert len(rendition.templates(None)) == 80
    assert rendition.templates("my {}") == ("my {}",)

    def configured(source, name, **options):
        (contender,) = choose_contenders(name, options)
        return contender.configure(source.settings.values, source.views)

    assert configured(eurosat, "tda").options == {"alpha": 4, "beta": 8}
    assert configured(eurosat, "tda", alpha=1).options == {"alpha": 1, "beta": 8}
    assert configured(eurosat, "rta-paper").options == {"alpha": 4, "beta": 8}
    assert configured(rendition, "rose-paper").options == {"alpha": 5, "beta": 8}
    assert configured(rendition, "rose").options == {}
    assert configured(eurosat, "tda").views == ViewOptions(views=1)
    assert configured(rendition, "tda").views == ViewOptions(views=64, augmix=True)
    assert configured(rendition, "zero-shot").views == ViewOptions(views=1)
    assert configured(eurosat, "tpt").views == ViewOptions(views=64, augmix=True)
    assert configured(rendition, "tpt").views == ViewOptions(views=64)


def test_a_family_of_corruptions_runs_and_has_its_own_mean(tmp_path):
    for corruption in CORRUPTIONS:
        trees.write_cifar(tmp_path, 10, corruption)
    results = fastta.evaluate("cifar10-c", "zero-shot", root=tmp_path, model=MODEL, seeds=1)
    assert [row["data"] for row in results.rows] == [*SUITES["cifar10-c"], "cifar10-c/mean"]
    assert "top-1, cifar10-c, shuffled" in str(results)


def test_published_figures_need_the_papers_model_and_method():
    assert published_figure("ViT-B/16", "dtd", "tda") == (47.40, "ROSE-TTA Tables 1 and 2")
    assert published_figure("RN50-quickgelu", "imagenet-sketch", "rose-paper")[0] == 37.96
    assert published_figure("ViT-B-16", "imagenet-a", "rose-paper alpha=5")[0] == 60.58
    assert published_figure("ViT-B-16", "pets", "rta-paper fusion=avg")[0] == 88.25
    assert published_figure("ViT-B-16", "dtd", "rta-paper") is None
    assert published_figure("ViT-B-16", "dtd", "rose") is None
    assert published_figure("ViT-B-32", "dtd", "tda") is None


@pytest.mark.parametrize(("suite", "mean"), [("cross-dataset", 69.20), ("ood", 66.04)])
def test_the_published_figures_add_up_to_the_papers_means(suite, mean):
    figures = [published_figure("ViT-B-16", name, "rose-paper")[0] for name in SUITES[suite]]
    assert sum(figures) / len(figures) == pytest.approx(mean, abs=0.01)


def test_published_figures_are_shown_only_beside_the_same_experiment(tmp_path, monkeypatch):
    class ToyByAnyName(experiment.Setup):
        def __init__(self, model, pretrained, *rest):
            super().__init__(MODEL, None, *rest)
            self._given.update(model=model, pretrained=pretrained)

    def figures(data="eurosat", **arguments):
        results = fastta.evaluate(data, "tda,rose", root=tmp_path, seeds=1, **arguments)
        assert ("published" in str(results)) == any(row["published_in"] for row in results.rows)
        return [row["published_top1"] for row in results.rows]

    monkeypatch.setattr(experiment, "Setup", ToyByAnyName)
    trees.write_split(tmp_path, "eurosat", [f"land {number}" for number in range(10)], each=1)
    assert figures(streams="shuffled,sorted") == [58.00, None, None, None]
    assert figures(pretrained="laion2b_s34b_b88k") == [None, None]
    assert figures(options={"alpha": 1}) == [None, None]
    assert figures(f"eurosat={tmp_path / 'eurosat' / '2750'}") == [None, None]
    shutil.rmtree(tmp_path / "eurosat")
    trees.write_split(tmp_path, "eurosat")
    with pytest.warns(UserWarning, match="3 classes, not 10"):
        assert figures() == [None, None]


def test_each_command_for_the_papers_tables_is_valid():
    page = text_of("docs/reproducing.md")
    cells = BLOCK.sub("", page).split("`")
    commands = [["eval", *shlex.split(cell)] for cell in cells if " --methods " in cell]
    for _, _, code in BLOCK.findall(page):
        if " --methods " in code:
            commands += commands_in(code)
    assert len(commands) > 15
    for command in commands:
        args = build_parser().parse_args(command)
        for contender in choose_contenders(args.methods, dict(args.settings)):
            assert contender.configure({}, ViewOptions()).name == contender.name
        assert set(args.data) <= {*BENCHMARKS, *SUITES}

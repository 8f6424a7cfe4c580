"""Class names that do not serve: too long for the model, or at odds with the images."""

from collections.abc import Container, Sequence

from fastta.core.words import some_of
from fastta.io.classes import ClassList
from fastta.jobs.setup import Setup
from fastta.methods.joint.trouble import NameTrouble
from fastta.methods.prompts import Prompts


def fitting_prompts(
    setup: Setup, classes: ClassList, templates: Sequence[str], from_answers: Container[str]
) -> Prompts:
    """The model reads only the start of a name `from_answers` that is too long for it.

    Refusing such a name, as one in the class list is refused, would lock the user's answers away.
    """

    def shortened(name: str, descriptions: tuple[str, ...]) -> str:
        try:
            setup.prompts(ClassList((name,), (descriptions,)), templates)
        except ValueError:
            if len(name) > 1:
                return shortened(name[: len(name) // 2], descriptions)
        return name

    try:
        return setup.prompts(classes, templates)
    except ValueError:
        entries = zip(classes.names, classes.descriptions, strict=True)
        names = [
            shortened(name, texts) if name in from_answers else name for name, texts in entries
        ]
        return setup.prompts(ClassList(tuple(names), classes.descriptions), templates)


def advice_on(trouble: NameTrouble, names: Sequence[str]) -> str:
    """What is wrong, and what to do next."""
    concerned = some_of([repr(names[index]) for index in trouble.classes])
    is_one = len(trouble.classes) == 1
    which = f"name{'s' * (not is_one)} {concerned}" if trouble.classes else "class names"
    if trouble.kind == "contradicted":
        return (
            f"Your labels contradict the {which}, so fastta relies on the labels there. "
            "Go on labelling until each class has a few, and then measure the accuracy."
        )
    return (
        f"The {which} {'fits' if is_one else 'fit'} these images poorly, so many labels may be "
        "wrong. Label about 30 images, a few of each class, or use the words that a caption would."
    )

"""`fastta classify`: images in, one row of predictions for each."""

import argparse

from fastta.cli.arguments import add_model_arguments


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_model_arguments(parser)

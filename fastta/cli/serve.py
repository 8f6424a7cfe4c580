"""`fastta serve`: a Classifier behind HTTP."""

import argparse
import os
import time
from contextlib import ExitStack, suppress
from functools import partial
from pathlib import Path

from fastta.cli.arguments import add_classes_argument, at_least
from fastta.cli.classify import add_method_arguments, stream_choices
from fastta.cli.console import Status, say

LOCAL_HOSTS = ("127.0.0.1", "localhost")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_classes_argument(parser)
    group = parser.add_argument_group("server")
    group.add_argument("--host", default=LOCAL_HOSTS[0], help="(default: %(default)s)")
    group.add_argument(
        "--port", type=at_least(0), default=8000, help="0 for any free one (default: %(default)s)"
    )
    group.add_argument(
        "--token",
        default=os.environ.get("FASTTA_TOKEN"),
        help="the clients' bearer token, which another --host needs (default: $FASTTA_TOKEN)",
    )
    group.add_argument(
        "--max-body",
        type=at_least(1),
        default=32,
        metavar="MIB",
        help="the largest request (default: %(default)s)",
    )
    group.add_argument(
        "--max-waiting",
        type=at_least(1),
        default=128,
        metavar="N",
        help="requests that may wait, before others get 429 (default: %(default)s)",
    )
    add_method_arguments(parser)


def run(args: argparse.Namespace) -> int:
    if args.host not in LOCAL_HOSTS and not args.token:
        raise ValueError(f"others can reach --host {args.host}: give --token, or set FASTTA_TOKEN")

    from fastta.io.outputs.locks import sole_writer
    from fastta.jobs.stream.classifier import Classifier
    from fastta.jobs.stream.preparation import prepare
    from fastta.jobs.stream.state_file import StateFile
    from fastta.web.guard import AccessGuard, loopback_hosts
    from fastta.web.serve.app import PUBLIC_PATHS, make_app
    from fastta.web.serve.limits import Limits
    from fastta.web.serve.worker import Worker
    from fastta.web.server import listen, serving

    with ExitStack() as stack:
        if args.state:
            stack.enter_context(sole_writer(args.state))
        listener = stack.enter_context(listen(args.port, args.host))
        port = listener.getsockname()[1]
        classifier, progress = prepare(stream_choices(args, is_feed=True), say, serving=True)
        save = None
        if args.state and isinstance(classifier, Classifier):
            progress.job, progress.total, progress.rows = "", 0, []  # an earlier run's are outdated
            save = partial(StateFile(Path(args.state), classifier, progress).save, last=True)
            save()  # a file that can't be written shows now
        worker = stack.enter_context(Worker(classifier, save))
        app = Limits(make_app(worker), body_bytes=args.max_body << 20, requests=args.max_waiting)
        hosts = None if args.token else loopback_hosts(port)
        guard = AccessGuard(app, token=args.token or None, hosts=hosts, public=PUBLIC_PATHS)
        stack.enter_context(serving(guard, listener))
        host = f"[{args.host}]" if ":" in args.host else args.host
        with suppress(KeyboardInterrupt):  # which is how a server is meant to end
            say(f"Serving {classifier.method} at http://{host}:{port}, described under /docs")
            while True:
                time.sleep(3600)
    return Status.OK

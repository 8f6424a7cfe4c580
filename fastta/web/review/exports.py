"""The routes behind the Export view: each turns the labels into something to take away."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated

from fastapi import APIRouter, Body
from fastapi.responses import Response

from fastta.io.rows import for_spreadsheets
from fastta.jobs.destination import Destination
from fastta.jobs.folder.results import result_rows, results_table, sort_results
from fastta.state.records import file_content
from fastta.web.review.session import Review


def export_routes(review: Review, destination: Destination) -> APIRouter:
    routes = APIRouter(prefix="/api/export")

    @routes.get("/table")
    def table() -> Response:
        with review.labelled() as labelled:
            text = results_table(labelled, destination)
        return Response(for_spreadsheets(text), media_type="text/csv")

    @routes.post("/folders")
    def folders() -> str:
        with review.labelled() as labelled:
            return sort_results(labelled, result_rows(labelled, 0), destination)

    @routes.post("/training-set")
    def training_set(
        split: Annotated[str, Body()], leave_out_unsure: Annotated[bool, Body()]
    ) -> str:
        folder = f"{Path(str(destination.sort_into))}-split"  # so that the plain folders stay
        chosen = replace(
            destination, sort_into=folder, split=split, leave_out_unsure=leave_out_unsure
        )
        with review.labelled() as labelled:
            return sort_results(labelled, result_rows(labelled, 0), chosen)

    @routes.get("/classifier")
    def classifier() -> Response:
        with review.labelled() as labelled:
            return Response(file_content(labelled._record()), media_type="application/octet-stream")

    return routes

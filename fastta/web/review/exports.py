"""The routes behind the Export view: each turns the labels into something to take away."""

from fastapi import APIRouter
from fastapi.responses import Response

from fastta.io.rows import for_spreadsheets
from fastta.jobs.destination import Destination
from fastta.jobs.folder.results import result_rows, results_table, sort_results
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

    return routes

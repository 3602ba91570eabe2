"""The dashboard's pages, each behind its guard."""

from fastapi import APIRouter, Depends, Response

from calibrant.web.dashboard import calibrations, decisions, labels, overview, report, review, session
from calibrant.web.dashboard.frame import HOME, go_to

router = APIRouter()
router.include_router(session.router)
router.include_router(review.router, prefix=HOME, dependencies=[Depends(session.signed_in)])
for pages in (overview, report, calibrations, decisions, labels):
    router.include_router(pages.router, prefix=HOME, dependencies=[Depends(session.as_admin)])


@router.get("/")
async def home() -> Response:
    return go_to(HOME)

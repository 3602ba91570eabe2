"""Counts of what was served over time, the name of each uploaded file, and which decisions had images."""

import sqlalchemy as sa
from alembic import op

revision = "0006"
down_revision = "0005"


def upgrade():
    op.create_table(
        "tallies",
        sa.Column("second", sa.BigInteger, primary_key=True, autoincrement=False),
        sa.Column("asked", sa.BigInteger, nullable=False),
        sa.Column("automated", sa.BigInteger, nullable=False),
        sa.Column("suspended", sa.BigInteger, nullable=False),
    )
    op.add_column("calibrations", sa.Column("file_name", sa.Text))
    op.add_column("decisions", sa.Column("has_images", sa.Boolean))

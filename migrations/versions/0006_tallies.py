"""Counts of what was served over time, and the name of each uploaded file."""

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

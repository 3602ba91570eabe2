"""Which tickets were erased and when, so that no replica's spool brings one back."""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"


def upgrade():
    op.create_table(
        "erasures",
        sa.Column("digest", sa.Text, primary_key=True),
        sa.Column("erased_at", sa.Double, nullable=False),
    )

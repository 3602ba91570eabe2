"""The caller's name for the part of its traffic that a decision belongs to."""

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"


def upgrade():
    op.add_column("decisions", sa.Column("segment", sa.Text))

"""What another model said of logged states, so that a job which is cut short pays for none of it twice."""

import sqlalchemy as sa
from alembic import op

revision = "0005"
down_revision = "0004"


def upgrade():
    op.create_table(
        "reasked",
        sa.Column("key", sa.Text, primary_key=True),
        sa.Column("decision_id", sa.Text().with_variant(sa.Text(collation="C"), "postgresql"), nullable=False),
        sa.Column("model", sa.Text, nullable=False),
        sa.Column("asked_at", sa.Double, nullable=False),
        sa.Column("answered_by", sa.Text),
        sa.Column("response", sa.Text),
    )
    op.create_index("reasked_by_decision", "reasked", ["decision_id"])

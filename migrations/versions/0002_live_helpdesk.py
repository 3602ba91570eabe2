"""Each decision's chance of an audit, what was said of each label, suspensions, and the risk that jobs have spent.

Earlier rows keep NULL in the new columns: a label with no `sampling` counts if it is `random`, as it did.
"""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade():
    op.add_column("decisions", sa.Column("audit_rate", sa.Double))
    op.add_column("decisions", sa.Column("run", sa.Text))
    op.add_column("decisions", sa.Column("fingerprint", sa.Text))
    op.add_column("labels", sa.Column("sampling", sa.Text))
    op.create_table(
        "suspensions",
        sa.Column("id", sa.Integer, primary_key=True),
        sa.Column("created_at", sa.Double, nullable=False),
        sa.Column("origin", sa.Text, nullable=False),
        sa.Column("group_name", sa.Text),
        sa.Column("digest", sa.Text),
        sa.Column("promise", sa.Text),
        sa.Column("reason", sa.Text, nullable=False),
        sa.Column("details", sa.Text, nullable=False),
        sa.Column("lifted_at", sa.Double),
    )
    op.create_table(
        "attempts",
        sa.Column("key", sa.Text, primary_key=True),
        sa.Column("number", sa.Integer, nullable=False),
        sa.Column("through", sa.Double, nullable=False),
    )

"""The first schema."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None

ID = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")


def required(**columns):
    return [sa.Column(name, kind, nullable=False) for name, kind in columns.items()]


def optional(**columns):
    return [sa.Column(name, kind) for name, kind in columns.items()]


def key(name, kind, **options):
    return sa.Column(name, kind, primary_key=True, **options)


def upgrade():
    op.create_table(
        "decisions",
        key("id", ID),
        *required(created_at=sa.Double, model=sa.Text, language=sa.Text),
        *optional(calibration_id=sa.Integer, reference=sa.Text),
        *required(audit=sa.Boolean, labelable=sa.Integer, state_length=sa.Integer, answers=sa.Text),
        *optional(state=sa.Text),
    )
    for name, columns, where in (
        ("decisions_by_reference", ["reference", "id"], sa.text("reference IS NOT NULL")),
        ("decisions_in_audit", ["id"], sa.text("audit")),
    ):
        op.create_index(name, "decisions", columns, sqlite_where=where, postgresql_where=where)
    op.create_table(
        "questions",
        key("key", sa.Text),
        *required(type=sa.Text, options=sa.Text, levels=sa.Integer, wording=sa.Text, last_seen=sa.Double),
    )
    op.create_table(
        "labels",
        key("id", sa.BigInteger().with_variant(sa.Integer(), "sqlite")),
        *required(decision_id=ID, question=sa.Text, source=sa.Text, option=sa.Integer),
        *optional(dist=sa.Text, loss=sa.Double),
        *required(random=sa.Boolean, created_at=sa.Double, superseded=sa.Boolean),
        sqlite_autoincrement=True,
    )
    op.create_index("labels_by_decision", "labels", ["decision_id"])
    op.create_table(
        "calibrations",
        key("id", sa.Integer),
        *required(created_at=sa.Double, origin=sa.Text, kind=sa.Text),
        *optional(fitted_on=sa.BigInteger, fitted_through=ID),
        *required(digest=sa.Text, content=sa.LargeBinary),
    )
    op.create_table("activations", key("id", sa.Integer), *required(calibration_id=sa.Integer, activated_at=sa.Double))
    op.create_table(
        "jobs",
        key("id", sa.Integer),
        *required(created_at=sa.Double, status=sa.Text, request=sa.Text, alive_at=sa.Double, activated=sa.Boolean),
        *optional(calibration_id=sa.Integer, reason=sa.Text, comparison=sa.Text),
    )
    op.create_table("leases", key("name", sa.Text), *required(holder=sa.Text, expires_at=sa.Double))
    op.create_table(
        "watches", key("key", sa.Text), *required(activation_id=sa.Integer, readings=sa.Text, state=sa.Text)
    )
    op.create_table(
        "traffic",
        key("minute", sa.BigInteger, autoincrement=False),
        *required(decisions=sa.BigInteger, alarm=sa.Integer),
        *optional(drift=sa.Double),
    )

"""The schema. Times are seconds since 1970. A change here needs a migration."""

from sqlalchemy import BigInteger, Boolean, Column, Double, Index, Integer, LargeBinary, MetaData, Table, Text, text

metadata = MetaData()

# Decision ids begin with their time, so they must sort by byte.
_Id = Text().with_variant(Text(collation="C"), "postgresql")
_Serial = BigInteger().with_variant(Integer(), "sqlite")


def _partial(name: str, *columns: str, where: str) -> Index:
    return Index(name, *columns, sqlite_where=text(where), postgresql_where=text(where))


decisions = Table(
    "decisions",
    metadata,
    Column("id", _Id, primary_key=True),
    Column("created_at", Double, nullable=False),
    Column("model", Text, nullable=False),
    Column("language", Text, nullable=False),
    Column("calibration_id", Integer),
    Column("reference", Text),
    Column("audit", Boolean, nullable=False),
    Column("labelable", Integer, nullable=False),
    Column("state_length", Integer, nullable=False),
    Column("answers", Text, nullable=False),
    Column("state", Text),
    Column("audit_rate", Double),
    Column("run", Text),
    Column("fingerprint", Text),
    Column("segment", Text),
    Column("has_images", Boolean),
    _partial("decisions_by_reference", "reference", "id", where="reference IS NOT NULL"),
    _partial("decisions_in_audit", "id", where="audit"),
)

questions = Table(
    "questions",
    metadata,
    Column("key", Text, primary_key=True),
    Column("type", Text, nullable=False),
    Column("options", Text, nullable=False),
    Column("levels", Integer, nullable=False),
    Column("wording", Text, nullable=False),
    Column("last_seen", Double, nullable=False),
)

labels = Table(
    "labels",
    metadata,
    Column("id", _Serial, primary_key=True),
    Column("decision_id", _Id, nullable=False),
    Column("question", Text, nullable=False),
    Column("source", Text, nullable=False),
    Column("option", Integer, nullable=False),
    Column("dist", Text),
    Column("loss", Double),
    Column("random", Boolean, nullable=False),
    Column("created_at", Double, nullable=False),
    Column("superseded", Boolean, nullable=False),
    Column("sampling", Text),
    Index("labels_by_decision", "decision_id"),
    sqlite_autoincrement=True,
)

calibrations = Table(
    "calibrations",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("created_at", Double, nullable=False),
    Column("origin", Text, nullable=False),
    Column("kind", Text, nullable=False),
    Column("fitted_on", BigInteger),
    Column("fitted_through", _Id),
    Column("digest", Text, nullable=False),
    Column("content", LargeBinary, nullable=False),
    Column("file_name", Text),
)

# A `calibration_id` of 0 stands for none.
activations = Table(
    "activations",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("calibration_id", Integer, nullable=False),
    Column("activated_at", Double, nullable=False),
)

jobs = Table(
    "jobs",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("created_at", Double, nullable=False),
    Column("status", Text, nullable=False),
    Column("request", Text, nullable=False),
    Column("alive_at", Double, nullable=False),
    Column("calibration_id", Integer),
    Column("activated", Boolean, nullable=False),
    Column("reason", Text),
    Column("comparison", Text),
)

suspensions = Table(
    "suspensions",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("created_at", Double, nullable=False),
    Column("origin", Text, nullable=False),
    Column("group_name", Text),
    Column("digest", Text),
    Column("promise", Text),
    Column("reason", Text, nullable=False),
    Column("details", Text, nullable=False),
    Column("lifted_at", Double),
)

# How often jobs have tried for a bound on each kind of traffic.
attempts = Table(
    "attempts",
    metadata,
    Column("key", Text, primary_key=True),
    Column("number", Integer, nullable=False),
    Column("through", Double, nullable=False),
)

# What `model` said when it was asked about a decision's state, by the key of that request. With no `response`, the
# reply never came.
reasked = Table(
    "reasked",
    metadata,
    Column("key", Text, primary_key=True),
    Column("decision_id", _Id, nullable=False),
    Column("model", Text, nullable=False),
    Column("asked_at", Double, nullable=False),
    Column("answered_by", Text),
    Column("response", Text),
    Index("reasked_by_decision", "decision_id"),
)

# The tickets that were erased, each by a hash of its reference.
erasures = Table(
    "erasures",
    metadata,
    Column("digest", Text, primary_key=True),
    Column("erased_at", Double, nullable=False),
)

leases = Table(
    "leases",
    metadata,
    Column("name", Text, primary_key=True),
    Column("holder", Text, nullable=False),
    Column("expires_at", Double, nullable=False),
)

# What the monitor derives from the log.
watches = Table(
    "watches",
    metadata,
    Column("key", Text, primary_key=True),
    Column("activation_id", Integer, nullable=False),
    Column("readings", Text, nullable=False),
    Column("state", Text, nullable=False),
)

traffic = Table(
    "traffic",
    metadata,
    Column("minute", BigInteger, primary_key=True, autoincrement=False),
    Column("decisions", BigInteger, nullable=False),
    Column("drift", Double),
    Column("alarm", Integer, nullable=False),
)

tallies = Table(
    "tallies",
    metadata,
    Column("second", BigInteger, primary_key=True, autoincrement=False),
    Column("asked", BigInteger, nullable=False),
    Column("automated", BigInteger, nullable=False),
    Column("suspended", BigInteger, nullable=False),
)

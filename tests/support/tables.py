"""Made-up tickets as a table with one answer a line."""

import csv
import io

from tests.support import helpdesk


def records_of(rows, names=("team",)):
    """Each has only the columns of its own question."""
    records = []
    for row in rows:
        for name in names:
            answer = row["response"]["answers"][name]
            record = {"id": row["id"], "text": row["state"], "lang": row["lang"], "question": name}
            record["label"] = row["targets"][name]["label"]
            record |= {field: answer[field] for field in ("noul", "choice") if field in answer}
            record |= {f"p_{option}": share for option, share in answer.get("probabilities", {}).items()}
            records.append(record)
    return records


def tickets_table(count, seed, names=("team",)):
    return records_of(helpdesk.tickets(count, seed), names)


def as_csv(records, **dialect):
    text = io.StringIO()
    header = list(dict.fromkeys(key for record in records for key in record))
    writer = csv.DictWriter(text, header, **{"lineterminator": "\n"} | dialect)
    writer.writeheader()
    writer.writerows(records)
    return text.getvalue()

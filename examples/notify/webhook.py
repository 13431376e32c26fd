"""Post one line about a job to the chat webhook in $WEBHOOK_URL, as {"text": ...}.

Name it in a job's "notify", which gives it the job's JSON on its input.
"""

import json
import os
import sys
import urllib.request
from typing import Any


def describe(job: dict[str, Any], event: str) -> str:
    title = f"job {job['id']} ({job['name']})"
    if event == "hang":
        return f"{title}: {job['warnings'][-1]}"
    return f"{title} {job['state']}" + (f": {job['reason']}" if job["reason"] else "")


def main() -> None:
    url = os.environ.get("WEBHOOK_URL") or sys.exit("export WEBHOOK_URL before you submit")
    body = json.dumps({"text": describe(json.load(sys.stdin), os.environ["DTRAIN_EVENT"])})
    request = urllib.request.Request(url, body.encode(), {"Content-Type": "application/json"})
    try:
        urllib.request.urlopen(request, timeout=20).close()
    except OSError as error:
        sys.exit(f"the webhook did not take it: {error}")


if __name__ == "__main__":
    main()

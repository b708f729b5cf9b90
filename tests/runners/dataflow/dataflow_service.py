"""Dataflow's REST API on loopback. It runs what was staged, on Beam's local runner."""

import email
import io
import json
import threading
import traceback
import zipfile
from urllib.parse import urlsplit

from beam_jobs import storage
from tests.runners.dataflow.dataflow_worker import execute
from tests.storage.gcs_servers import Answer, Loopback

JOB_ID = "2026-01-02_03_04_05-6789"
JOBS = "/v1b3/projects/demo-proj/locations/us-central1/jobs"
URL = f"https://console.cloud.google.com/dataflow/jobs/us-central1/{JOB_ID}?project=demo-proj"
CANCELLED, WARNING, ERROR = 5, 3, 4  # as the API's enums are numbered


def staged_files(job):
    """What a worker downloads, by name."""
    packages = job["environment"]["workerPools"][0]["packages"]
    paths = {p["name"]: p["location"].replace("storage.googleapis.com/", "gs://") for p in packages}
    paths["pipeline"] = options_of(job)["pipelineUrl"]
    return {name: storage.read(path) for name, path in paths.items()}


def requirements_of(job):
    files = staged_files(job)
    wheel = zipfile.ZipFile(io.BytesIO(files[files["extra_packages.txt"].decode().split()[0]]))
    name = next(name for name in wheel.namelist() if name.endswith("/METADATA"))
    return email.message_from_bytes(wheel.read(name)).get_all("Requires-Dist")


def options_of(job):
    return job["environment"]["sdkPipelineOptions"]["options"]


class Dataflow(Loopback):
    """`work(job)` is a job's life. `rule(request)` may give an Answer in the service's place."""

    def __init__(self):
        super().__init__()
        self.job, self.state, self.messages, self.metrics = None, "PENDING", [], []
        self.work, self.rule = self.run_staged, lambda request: None
        self._thread = None
        self.endpoint = ["--no_auth", f"--dataflow_endpoint=http://localhost:{self.server_port}"]
        self.flags = ["--runner=DataflowRunner", "--project=demo-proj", "--region=us-central1"]
        self.flags += self.endpoint

    def __exit__(self, *details):
        self.join()
        super().__exit__(*details)

    def join(self):
        if self._thread:
            self._thread.join(60)

    def say(self, importance, text):
        time = f"2026-01-02T03:04:{len(self.messages):02}Z"
        self.messages.append({"time": time, "messageText": text, "messageImportance": importance})

    def count(self, step, namespace, name, value, kinds=({}, {"tentative": "true"})):
        for kind in kinds:
            context = {"step": step, "namespace": namespace, **kind}
            self.metrics.append(
                {"name": {"origin": "user", "name": name, "context": context}, "scalar": value}
            )

    def run_staged(self, job):
        self.state = "RUNNING"
        try:
            for counter in execute(storage.read(options_of(job)["pipelineUrl"])):
                self.count(*counter)
            self.state = "DONE"
        except Exception:
            self.say(ERROR, traceback.format_exc())
            self.say(ERROR, "Workflow failed. Causes: a work item was attempted 4 times.")
            self.state = "FAILED"

    def respond(self, request):
        if answer := self.rule(request):
            return answer, 1
        body = json.dumps(self._answer(request)).encode()
        return Answer(200, body, {"content-type": "application/json"}), 1

    def _answer(self, request):
        route = request.method, urlsplit(request.target).path.removeprefix(JOBS)
        if route == ("POST", ""):
            self.job, self.state = json.loads(request.body), "PENDING"
            self._thread = threading.Thread(target=self.work, args=(self.job,), daemon=True)
            self._thread.start()
            return {"id": JOB_ID, "clientRequestId": self.job["clientRequestId"]}
        if route == ("GET", f"/{JOB_ID}/metrics"):
            return {"metrics": self.metrics}
        if route == ("GET", f"/{JOB_ID}/messages"):
            since, at = request.query.get("startTime", ""), int(request.query.get("pageToken", 0))
            left = [message for message in self.messages if message["time"] >= since][at:]
            return {"jobMessages": left[:1], "nextPageToken": str(at + 1) if left[1:] else ""}
        if route == ("PUT", f"/{JOB_ID}"):
            assert json.loads(request.body)["requestedState"] == CANCELLED
            self.state = "CANCELLED"
        else:
            assert route == ("GET", f"/{JOB_ID}")
        return {"id": JOB_ID, "currentState": f"JOB_STATE_{self.state}"}

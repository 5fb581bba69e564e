import gzip
import io
import json
import multiprocessing
import os
import threading
import types

import pytest

import forestall


def test_every_kind_of_source_gives_the_command_lines_finding(examples, command_line):
    path = examples / "encryptor.json"
    [expected] = command_line("scan", path)
    contents = path.read_bytes()
    assert expected["verdict"] == "ransomware"
    for source in [path, str(path), contents, gzip.compress(contents), io.BytesIO(contents), json.loads(contents)]:
        assert forestall.scan(source, name=str(path)) == expected


def test_a_parsed_report_may_hold_what_json_cannot(examples):
    report = json.loads((examples / "encryptor.json").read_bytes())
    expected = forestall.scan(report)
    for process in report["behavior"]["processes"]:
        process["calls"] = tuple(types.MappingProxyType(call) for call in process["calls"])
        process["process_name"] = process["process_name"].encode()
    report["odd"] = {(1, 2): 3, "set": {1}, "big": 2**80, "nan": float("nan"), "half": "\ud800", "path": examples}
    assert forestall.scan(report) == expected
    report["odd"] = report
    with pytest.raises(ValueError, match="nesting"):
        forestall.scan(report)


def test_real_reports_give_the_command_lines_findings(real_data, command_line):
    folder = real_data / "reports/cuckoo"
    findings = forestall.scan_all(folder)
    assert len(findings) > 10
    assert findings == command_line("scan", folder)


def test_the_types_name_every_field(examples):
    assert set(forestall.scan(examples / "encryptor.json")) == set(forestall.Finding.__annotations__)


def test_options(examples, tmp_path):
    path = examples / "encryptor.json"
    assert forestall.scan(path, first=10)["events"] == 10
    assert forestall.scan(path, pid=1388)["verdict"] == "insufficient"
    (tmp_path / "config.toml").write_text("exclude = ['C:/Users']")
    assert forestall.scan(path, config=tmp_path / "config.toml")["files_harmed"] == 0


def test_a_trained_model_is_used(tmp_path, command_line):
    rows = [
        {"label": label, "group": f"{label}{n}", "calls": [call, "NtClose"] * (15 + n)}
        for n in range(20)
        for label, call in [("benign", "DrawText"), ("ransomware", "Beep")]
    ]
    data, model = tmp_path / "made-up.jsonl", tmp_path / "model"
    data.write_text("\n".join(map(json.dumps, rows)))
    command_line("train", data, "--arch", "logistic", "--out", model)
    findings = forestall.scan_all(data, model=forestall.Model(model))
    assert findings == command_line("scan", data, "--model", model) != forestall.scan_all(data)


def test_errors_name_the_cause(examples, tmp_path):
    with pytest.raises(forestall.ScanError, match=r"cut: .*truncated"):
        forestall.scan(b'{"behavior": {', name="cut")
    with pytest.raises(forestall.ScanError, match="scan_all"):
        forestall.scan(examples)
    with pytest.raises(forestall.ScanError, match="binary mode"):
        forestall.scan(io.StringIO("{}"))
    with pytest.raises(ValueError, match=r"editor\.json"):
        forestall.Model(examples / "editor.json")
    missing, good = forestall.scan_all([tmp_path / "missing", examples / "editor.json"])
    assert "No such file" in missing["error"]
    assert good["verdict"] == "not-detected"


def test_other_threads_run_during_a_scan(examples, tmp_path):
    # The scan waits on a pipe that only this thread can fill, so it ends only if the GIL is free.
    pipe, findings = tmp_path / "pipe", []
    os.mkfifo(pipe)
    scanning = threading.Thread(target=lambda: findings.append(forestall.scan(pipe)))
    scanning.start()
    pipe.write_bytes((examples / "encryptor.json").read_bytes())
    scanning.join()
    assert findings[0]["verdict"] == "ransomware"


def test_a_forked_process_can_scan(examples):
    before = forestall.scan_all(examples)
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert pool.apply_async(forestall.scan_all, [examples]).get(timeout=60) == before


def test_the_detector_agrees_with_watch_and_scan(tmp_path, command_line):
    events = [{"pid": 7, "op": "write", "path": f"/docs/{n}.txt", "entropy": 7.99} for n in range(6)]
    stream = tmp_path / "made-up.jsonl"
    stream.write_text("\n".join(map(json.dumps, events)))
    detector = forestall.Detector(name=str(stream))
    with pytest.raises(ValueError, match="needs `path`"):
        detector.push({"pid": 7, "op": "write"})
    assert [detector.push(event) for event in events] == [None, None, *command_line("watch", stream), None, None, None]
    assert [detector.finish()] == command_line("scan", stream)
    with pytest.raises(ValueError, match="finished"):
        detector.push(events[0])

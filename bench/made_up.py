"""Made-up traces of any size: everyday work on ever new paths, which is the worst case for memory."""

import json
import random
from collections.abc import Iterable, Iterator
from pathlib import Path

PROCESSES = 1000

Event = dict[str, object]


def write(path: Path, pieces: Iterable[str]) -> Path:
    with path.open("w") as file:
        file.writelines(pieces)
    return path


def activity(count: int) -> Iterator[tuple[int, str, list[str]]]:
    """Each step's number, operation and the parts of its path."""
    chance = random.Random(1)
    operations = ["open"] * 6 + ["read"] * 7 + ["write"] * 4 + ["create", "delete", "list"]
    for number in range(count):
        name = f"{chance.getrandbits(48):x}.{chance.choice(['txt', 'docx', 'jpg', 'log', 'dat'])}"
        yield number, chance.choice(operations), ["share", f"team{number % 97}", f"project{number % 1009}", name]


def event(number: int, deed: Event) -> str:
    """A line of the event format, from one of many processes on ten hosts."""
    process = number % PROCESSES
    who = {"time": number / 1e4, "host": f"host{process % 10}", "pid": 100 + process, "ppid": 1, "process": "worker"}
    return json.dumps(who | deed) + "\n"


def events(count: int) -> Iterator[str]:
    for number, op, parts in activity(count):
        measures: Event = {"bytes": 4096, "entropy": 4.6} if op == "write" else {}
        yield event(number, {"op": op, "path": "/srv/" + "/".join(parts)} | measures)


def sysmon(count: int) -> Iterator[str]:
    """Sysmon's file events, as flat JSON."""
    for number, op, parts in activity(count):
        process, time = number % PROCESSES, f"2027-01-01 10:{number // 60000 % 60:02}:{number / 1000 % 60:06.3f}"
        record = {
            "EventID": 26 if op == "delete" else 11,
            "SourceName": "Microsoft-Windows-Sysmon",
            "Channel": "Microsoft-Windows-Sysmon/Operational",
            "Hostname": f"host{process % 10}",
            "RecordNumber": number,
            "RuleName": "-",
            "UtcTime": time,
            "ProcessGuid": f"{{00000000-0000-0000-0000-{process + 1:012x}}}",
            "ProcessId": 100 + process,
            "Image": "C:\\Program Files\\Made Up\\worker.exe",
            "TargetFilename": "D:\\" + "\\".join(parts),
            "CreationUtcTime": time,
            "User": "OFFICE\\ada",
        }
        yield json.dumps(record) + "\n"


def cuckoo_report(megabytes: int) -> Iterator[str]:
    """Nothing but short calls, without indentation, each on a file of its own."""
    apis = {"open": "NtOpenFile", "create": "NtCreateFile", "write": "NtWriteFile", "delete": "DeleteFileW"}
    yield '{"behavior":{"processes":[{"pid":2,"process_name":"worker.exe","calls":[{}'
    size = 0
    for number, op, parts in activity(10**12):
        path = "D:\\\\" + "\\\\".join(parts)
        call = (
            f',{{"category":"file","status":1,"stacktrace":[],"api":"{apis.get(op, "NtReadFile")}","return_value":0,'
            f'"arguments":{{"file_handle":"0x{number % 999:08x}","offset":0,"filepath":"{path}"}},'
            f'"time":{1.8e9 + number // 16 / 64},"tid":4,"flags":{{}}}}'
        )
        yield call
        size += len(call)
        if size >= megabytes * 10**6:
            break
    yield "]}]}}"

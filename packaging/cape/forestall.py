"""A CAPE reporting module that adds Forestall's finding to each analysis, under the key `forestall`.

Copy it to `modules/reporting/`, and add to `conf/reporting.conf`:

    [forestall]
    enabled = yes
"""

import logging
from typing import Any

from lib.cuckoo.common.abstracts import Report

log = logging.getLogger(__name__)


class Forestall(Report):  # type: ignore[misc]
    """Never fails an analysis: whatever goes wrong is logged and stored as the result's `error`."""

    # Before JsonDump, at 10, so that the finding is in report.json.
    order = 5

    def run(self, results: dict[str, Any]) -> None:
        name = "analysis"
        try:
            # Imported here, because CAPE does not start if one of its modules cannot be imported.
            import forestall

            name = f"analysis {results.get('info', {}).get('id')}"
            model = forestall.Model(self.options.get("model") or None)
            # The other sections are large, and can hold objects that JSON cannot.
            report = {"behavior": results.get("behavior", {}), "target": results.get("target")}
            results["forestall"] = forestall.scan(
                report, name=name, model=model, config=self.options.get("config") or None
            )
        except (KeyboardInterrupt, SystemExit):
            raise
        except BaseException as error:  # A panic in native code is not an `Exception`.
            log.exception("Forestall could not judge %s", name)
            results["forestall"] = {"source": name, "error": str(error)}

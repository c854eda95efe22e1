"""For action.yml: turn the lines of `hubtok run --json`, on stdin, into a job summary and the step's outputs."""

import json
import os
import sys

from hubtok.artifact.markup import code, text
from hubtok.display import inert
from hubtok.records import JsonObject

_FIGURES = {"vocab_size": "Vocabulary", "bytes_per_token": "Bytes per token", "unknown_percent": "Unknown (%)"}
_GRAVITY = ("up-to-date", "dry-run", "built", "published", "pull-request", "failed", "refused")


def _summary(result: JsonObject) -> str:
    """One recipe's result, as Markdown."""
    lines = [f"### {code(result['recipe'])}: {result['status']}", ""]
    if result["url"]:
        commit = f", commit `{result['commit'][:7]}`" if result["commit"] else ""
        lines.append(f"- [{text(result['repo'])}](<{result['url']}>){commit}")
    measurements = result["measurements"]
    lines += [f"- {title}: {measurements[key]:,}" for key, title in _FIGURES.items() if key in measurements]
    lines += [f"- Would {change} {code(name)}" for name, change in result.get("changes", {}).items()]
    lines += [f"- **Warning:** {text(warning)}" for warning in result["warnings"]]
    if result["error"]:
        lines.append(f"- **Error:** {text(result['error'])}")
    return "\n".join(lines) + "\n\n"


def main() -> None:
    """Write the summary and the outputs. Of several recipes, the outputs are those of the gravest status."""
    results = [json.loads(line) for line in sys.stdin]
    gravest = max(results, key=lambda result: _GRAVITY.index(result["status"]), default={"status": "failed"})
    with open(os.environ["GITHUB_STEP_SUMMARY"], "a", encoding="utf-8", newline="\n") as summary:
        summary.write("".join(map(_summary, results)) or "### hubtok ended with no result. See the log.\n")
    with open(os.environ["GITHUB_OUTPUT"], "a", encoding="utf-8", newline="\n") as outputs:
        outputs.writelines(f"{key}={inert(gravest.get(key) or '')}\n" for key in ("status", "url", "commit"))


if __name__ == "__main__":
    main()

"""For action.yml: turn the JSON lines of `hubtok run` or `verify` into a job summary and the outputs."""

import json
import os
import sys

from hubtok.artifact.markup import code, text
from hubtok.display import inert, python_literal
from hubtok.records import JsonObject

_FIGURES = {"vocab_size": "Vocabulary", "bytes_per_token": "Bytes per token", "unknown_percent": "Unknown (%)"}
_GRAVITY = ("up-to-date", "dry-run", "built", "published", "pull-request", "failed", "refused")
_OF_VERIFY = ("passed", "incomplete", "errors")


def _verify_summary(result: JsonObject) -> str:
    lines = [f"### {code(result['target'])}: {result['status']}", ""]
    for finding in result["findings"]:
        line = f"- **{finding['severity'].capitalize()}:** {text(finding['message'])}"
        if example := finding["example"]:
            sets = (f"{text(name)} {code(ids)}" for name, ids in example["ids"].items())
            line += f" {code(python_literal(example['text']))}: {', '.join(sets)}"
        lines.append(line)
    lines += [f"- **Not checked:** {text(unchecked['reason'])}" for unchecked in result["unchecked"]]
    return "\n".join(lines) + "\n\n"


def _summary(result: JsonObject) -> str:
    if "findings" in result:
        return _verify_summary(result)
    if "recipe" not in result:
        return f"### {result['status']}\n\n- **Error:** {text(result['error'])}\n\n"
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
    gravest = max(
        results, key=lambda result: (*_GRAVITY, *_OF_VERIFY).index(result["status"]), default={"status": "failed"}
    )
    with open(os.environ["GITHUB_STEP_SUMMARY"], "a", encoding="utf-8", newline="\n") as summary:
        summary.write("".join(map(_summary, results)) or "### hubtok ended with no result. See the log.\n")
    with open(os.environ["GITHUB_OUTPUT"], "a", encoding="utf-8", newline="\n") as outputs:
        outputs.writelines(f"{key}={inert(gravest.get(key) or '')}\n" for key in ("status", "url", "commit"))


if __name__ == "__main__":
    main()

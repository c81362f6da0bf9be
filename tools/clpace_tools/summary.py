"""A model's partitions, summed up for a reader."""

from collections.abc import Sequence

from clpace_tools.runner import Report, nodes_left_by


def summarize(reports: Sequence[Report]) -> dict[str, object]:
    """Returns labelled facts about one or more partitions."""
    taken = sum(len(report["nodes_taken"]) for report in reports)
    partitions = "1 partition" if len(reports) == 1 else f"{len(reports)} partitions"
    ran = [report for report in reports if report["runs"]]
    if idle := len(reports) - len(ran):
        partitions += f" ({idle} never ran)"
    images = ", in images" * any(report.get("storage") == "image" for report in reports)
    return {
        "Device": f"{reports[0]['device']}, {reports[0]['precision']}{images}",
        "Nodes": f"{taken} in {partitions}, {len(nodes_left_by(reports))} left to the CPU",
        "Launches": sum(report["launches"] for report in ran),
        "Flush": "; ".join(dict.fromkeys(_schedule(report) for report in ran)),
    }


def _schedule(report: Report) -> str:
    schedule = report["schedule"]
    period = "never flushes" if schedule["period"] is None else f"period {schedule['period']}"
    notes = [f"policy {schedule['policy']}"]
    if schedule["flush_after"]:
        notes.append(f"{len(schedule['flush_after'])} per inference")
    if not schedule["settled"]:
        notes.append("still learning")
    return f"{period} ({', '.join(notes)})"

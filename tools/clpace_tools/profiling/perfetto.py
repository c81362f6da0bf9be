"""The timeline in the Trace Event format, which Perfetto opens."""

from typing import Any

from clpace_tools.profiling.record import PHASES, Run, Span

_TRACKS = {"host": 1, "device": 2}


def span_name(run: Run, span: Span) -> str:
    if span.kernel is not None:
        return run.measurement.kernels[span.kernel].label
    return PHASES.get(span.phase, span.phase.capitalize())


def trace_events(run: Run) -> dict[str, Any]:
    names = {"host": "Host", "device": f"Device: {run.conditions['device']}"}
    events: list[dict[str, Any]] = [
        {"ph": "M", "pid": 1, "name": "process_name", "args": {"name": run.title}},
        *(
            {"ph": "M", "pid": 1, "tid": tid, "name": "thread_name", "args": {"name": names[track]}}
            for track, tid in _TRACKS.items()
        ),
    ]
    for span in run.measurement.timeline:
        # Perfetto drops slices that overlap, which rounding to its nanoseconds can make them do.
        start, end = round(span.start_us * 1e3), round((span.start_us + span.us) * 1e3)
        event = {"ph": "X", "pid": 1, "tid": _TRACKS[span.track], "cat": span.phase}
        event |= {"name": span_name(run, span), "ts": start / 1e3}
        event["dur"] = max(0, end - start - 2) / 1e3
        if span.kernel is not None:
            kernel = vars(run.measurement.kernels[span.kernel])
            event["args"] = {key: value for key, value in kernel.items() if key != "rounds_us"}
        events.append(event)
    return {"traceEvents": events, "displayTimeUnit": "ns", "otherData": run.conditions}

"""The ways in which a request is changed before it is rendered. Each is counted, and the manual has a row for each."""

from typing import Literal

Rewrite = Literal[
    "arguments_wrapped",
    "attachment_left_out",
    "billing_line_dropped",
    "call_ids_renumbered",
    "call_text_moved",
    "calls_as_text",
    "calls_split",
    "developer_as_system",
    "effort_mapped",
    "hosted_tool_left_out",
    "missing_result_noted",
    "reminder_as_system",
    "result_as_user_text",
    "results_sorted",
    "system_added",
    "system_as_user_text",
    "system_moved_to_top",
    "systems_joined",
    "tool_definition_mended",
    "tools_loaded",
    "turn_opened",
    "user_added",
]

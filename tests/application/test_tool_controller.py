from napari_colon.application.tool_controller import Tool


def test_toggle_tool_switches_and_deactivates(application):
    tools, state = application.tools, {"active": None}
    for name in "first", "second":
        tool = Tool(lambda name=name: state.update(active=name), lambda name=name: state["active"] == name)
        tools.register_tool(name, tool)
    tools.deactivated.connect(lambda: state.update(active=None))
    active_tools = []
    for name in "first", "second", "second":
        tools.toggle_tool(name)
        active_tools.append(tools.active_tool)
    assert active_tools == ["first", "second", None]

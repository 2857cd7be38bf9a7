"""`RemoteGraph`, alone and as a node of a graph in Python."""

import uuid
from typing import TypedDict

from langgraph.graph import START, StateGraph
from langgraph.pregel.remote import RemoteGraph
from langgraph.types import Command

from serve import ServeCase


class Brief(TypedDict, total=False):
    topic: str
    draft: str
    published: str


class Remote(ServeCase):
    def setUp(self):
        super().setUp()
        self.start()
        self.remote = RemoteGraph("demo", sync_client=self.client)
        self.config = {"configurable": {"thread_id": str(uuid.uuid4())}}

    def parent(self, node):
        graph = StateGraph(Brief).add_node("pick", lambda _: {"topic": "tides"}).add_node("demo", node)
        return graph.add_edge(START, "pick").add_edge("pick", "demo").compile()

    def test_as_a_node_its_question_surfaces_in_the_parent(self):
        for config in [None, self.config]:
            [question] = self.parent(self.remote).invoke({}, config)["__interrupt__"]
            self.assertIn("The history of tides.", question.value)
        done = self.remote.invoke(Command(resume={question.id: True}), self.config)
        self.assertEqual(done["published"], done["draft"])

    def test_as_a_node_its_updates_stream_through_the_parent(self):
        parts = self.parent(self.remote).stream({}, stream_mode="updates", subgraphs=True)
        self.assertIn("write", [node for path, update in parts if path for node in update])

    def test_state_history_update_and_drawing(self):
        self.remote.invoke({"topic": "tides"}, self.config)
        state = self.remote.get_state(self.config)
        self.assertEqual((state.next, len(state.interrupts)), (("review",), 1))
        self.assertEqual(len(list(self.remote.get_state_history(self.config))), 4)
        self.remote.update_state(self.config, {"approved": True}, as_node="review")
        self.assertEqual(self.remote.invoke(None, self.config)["published"], state.values["draft"])
        self.assertIn("research --> write", self.remote.get_graph().draw_mermaid())

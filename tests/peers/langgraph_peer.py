"""The benchmark's workloads on LangGraph. ../speed/src/sample.rs describes the exchange."""

import operator
import os
import sqlite3
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from typing import Annotated, TypedDict

from langgraph.channels.delta import DeltaChannel
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.checkpoint.postgres import PostgresSaver
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.graph import END, START, StateGraph
from langgraph.types import Send
from psycopg_pool import ConnectionPool

_, _, PEER, WORKLOAD, SIZE = sys.argv
SIZE = int(SIZE)
THREAD_STEPS = 10
WORKERS = list("abcdefgh")


def extend(messages, writes):
    return messages + [message for write in writes for message in write]


class Count(TypedDict):
    total: Annotated[int, operator.add]


class Talk(TypedDict):
    # With the default of a snapshot every 100 writes, a long chat takes more time and more disk.
    messages: Annotated[
        list, DeltaChannel(extend, snapshot_frequency=1000) if "Delta" in PEER else operator.add
    ]


def add_one(_):
    return {"total": 1}


def config(thread):
    return {"recursion_limit": 1 << 30, "configurable": {"thread_id": str(thread)}}


def timed(work):
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def serve(units, sample):
    for folder in sys.stdin:
        print(sample(folder.strip()) / units, flush=True)


def count(graph, units, total, repeats=1):
    graph = graph.compile()

    def run():
        for _ in range(repeats):
            assert graph.invoke({"total": 0}, config(0))["total"] == total

    serve(units * repeats, lambda _: timed(run))


def chat(steps, saver):
    graph = StateGraph(Talk).add_node("reply", lambda _: {"messages": ["x" * 1024]})
    graph.add_edge(START, "reply")
    graph.add_conditional_edges("reply", lambda it: "reply" if len(it["messages"]) < steps else END)
    return graph.compile(checkpointer=saver)


def talk(graph, steps, thread=0):
    durability = "sync" if graph.checkpointer else None
    done = graph.invoke({"messages": []}, config(thread), durability=durability)
    assert len(done["messages"]) == steps


def threads(saver, prefix):
    graph = chat(THREAD_STEPS, saver)
    run = lambda thread: talk(graph, THREAD_STEPS, f"{prefix}{thread}")
    # More workers than this only contend for the interpreter.
    with ThreadPoolExecutor(8) as pool:
        return timed(lambda: list(pool.map(run, range(SIZE))))


@contextmanager
def sqlite(folder):
    with closing(sqlite3.connect(f"{folder}/threads.db", check_same_thread=False)) as connection:
        connection.executescript(
            "PRAGMA synchronous = FULL; PRAGMA fullfsync = ON; PRAGMA wal_autocheckpoint = 200"
        )
        saver = SqliteSaver(connection)
        saver.setup()
        yield saver


def on_sqlite(units, sample):
    def with_database(folder):
        with sqlite(folder) as saver:
            return sample(saver)

    serve(units, with_database)


def timed_chat(saver):
    graph = chat(SIZE, saver)
    return timed(lambda: talk(graph, SIZE))


def main():
    graph = StateGraph(Count)
    match WORKLOAD:
        case "loop":
            graph.add_node("a", add_one).add_edge(START, "a")
            graph.add_conditional_edges("a", lambda it: "a" if it["total"] < SIZE else END)
            count(graph, SIZE, SIZE)
        case "chain":
            graph.add_sequence([(name, add_one) for name in "abc"]).add_edge(START, "a")
            count(graph, 1, SIZE, repeats=20)
        case "fan":
            for name in WORKERS:
                graph.add_node(name, add_one).add_edge(START, name).add_edge(name, "join")
            graph.add_node("join", add_one)
            graph.add_conditional_edges(
                "join", lambda it: WORKERS if it["total"] < 9 * SIZE else END
            )
            count(graph, 2 * SIZE, 9 * SIZE)
        case "map":
            graph.add_node("work", lambda item: {"total": item})
            graph.add_conditional_edges(START, lambda _: [Send("work", it) for it in range(SIZE)])
            count(graph, SIZE, sum(range(SIZE)))
        case "chat":
            serve(SIZE, lambda _: timed_chat(None))
        case "chat-memory":
            serve(SIZE, lambda _: timed_chat(InMemorySaver()))
        case "chat-sqlite":
            on_sqlite(SIZE, timed_chat)
        case "threads-sqlite":
            on_sqlite(SIZE * THREAD_STEPS, lambda saver: threads(saver, ""))
        case "threads-postgres":
            with ConnectionPool(os.environ["SERVER_URL"], kwargs={"autocommit": True}) as pool:
                saver = PostgresSaver(pool)
                saver.setup()
                serve(SIZE * THREAD_STEPS, lambda folder: threads(saver, folder))
        case "open-sqlite":
            with tempfile.TemporaryDirectory() as folder, sqlite(folder) as saver:
                graph = chat(SIZE, saver)
                talk(graph, SIZE)

                def open_thread():
                    assert len(graph.get_state(config(0)).values["messages"]) == SIZE

                serve(1, lambda _: timed(open_thread))
        case _:
            sys.exit(f"no workload is called {WORKLOAD}")


main()

"""The real workflows on workers in this process, with whatever activities a test gives them."""

from collections import defaultdict
from contextlib import AsyncExitStack, asynccontextmanager

from temporalio import activity

from contract import steps
from substrate.db.texts import new_id
from workers.engine import WORKFLOWS
from workers.temporal import make_worker


def stand_in(step, answer, calls):
    """`answer` is a result, or a function from the input to one. Each call is noted."""

    async def run(given):
        calls.append((step.name, given))
        return answer(given) if callable(answer) else answer

    run.__annotations__ = {"given": step.takes, "return": step.gives}
    return activity.defn(name=step.name)(run)


@asynccontextmanager
async def workers(client, activities):
    """`activities` maps each step to its activity."""
    queues = defaultdict(list, {steps.ENGINE_QUEUE: []})
    for step, each in activities.items():
        queues[step.queue].append(each)
    async with AsyncExitStack() as stack:
        for queue, its in queues.items():
            workflows = WORKFLOWS if queue in steps.WORKFLOW_QUEUES else ()
            await stack.enter_async_context(make_worker(client, queue, its, workflows))
        yield


@asynccontextmanager
async def standing_in(client, answers):
    """Yields the list of calls, as the names of steps and their inputs."""
    calls = []
    async with workers(client, {s: stand_in(s, answer, calls) for s, answer in answers.items()}):
        yield calls


def start(client, workflow, given):
    return client.start_workflow(workflow.run, given, id=new_id(), task_queue=steps.ENGINE_QUEUE)

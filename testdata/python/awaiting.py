"""Tasks in chains that never cross. The argument is the seconds to run, or "block"."""
import asyncio
import sys
import time

BLOCKS = sys.argv[-1] == "block"
END = time.time() + (600 if BLOCKS else float(sys.argv[-1]))


def burn() -> int:
    return sum(i * i for i in range(3000))


async def work() -> None:
    await asyncio.sleep(600 if BLOCKS else 0)
    burn()


async def apple_leaf() -> None:
    await work()


async def apple_inner() -> None:
    await asyncio.gather(apple_leaf(), apple_leaf())


async def apple() -> None:
    while time.time() < END:
        await apple_inner()


async def berry_leaf() -> None:
    await work()


async def berry_middle() -> None:
    await asyncio.create_task(berry_leaf(), name="a berry")


async def berry() -> None:
    while time.time() < END:
        await asyncio.create_task(berry_middle())


def frames_of(awaited):
    while hasattr(awaited, "cr_frame"):
        frame = awaited.cr_frame
        yield f"{frame.f_code.co_name}@{frame.f_code.co_filename}:{frame.f_lineno}"
        awaited = awaited.cr_await


def describe() -> None:
    for task in asyncio.all_tasks():
        print(task.get_name(), *reversed(list(frames_of(task.get_coro()))), sep="\t")
    print("ready", flush=True)


async def main() -> None:
    if BLOCKS:
        asyncio.get_running_loop().call_later(0.1, describe)
    if sys.version_info < (3, 11):
        await asyncio.gather(apple(), berry())
        return
    async with asyncio.TaskGroup() as group:
        group.create_task(apple())
        group.create_task(berry())


asyncio.run(main())

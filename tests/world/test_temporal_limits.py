"""`make bench` runs both of these at full size: 2,500 thoughts, and 500 ticks."""

import pytest

from tests.support.load import flood_and_rebuild, many_ticks
from workflows.mind import EVENTS_PER_RUN, IDEAS_PER_RUN

pytestmark = pytest.mark.slow


@pytest.mark.long
async def test_thoughts_that_arrive_as_the_mind_renews_itself_each_land_once(tmp_path, provider):
    for histories in await flood_and_rebuild(tmp_path, provider, IDEAS_PER_RUN + 50, seconds=200):
        assert histories.mind_runs >= 2
        assert histories.most_ideas_in_a_run <= IDEAS_PER_RUN
        assert histories.most_events < 2 * EVENTS_PER_RUN
        assert histories.troubles == []


@pytest.mark.long
async def test_long_replies_do_not_reach_a_history(tmp_path, provider):
    histories = await many_ticks(tmp_path, provider, 8, seconds=120)
    assert histories.troubles == []
    # A tick's six replies alone come to 120 KB.
    assert histories.most_bytes < 60_000

"""The bugs to plant in TimerGroup."""

from plant import Plant

PLANTS = [
    Plant("close_does_not_wait_for_an_id", "internal/group/roster.cc",
          "return member.id.load() != Member::kArming || has_ended();", "return true;"),
    Plant("two_closers_wait_for_each_other", "internal/group/roster.cc",
          "member.rank.store(self.rank);", ""),
    Plant("reused_member_looks_ended", "internal/group/roster.cc",
          "member.dying.store(false, std::memory_order_relaxed);", ""),
]

"""The bugs to plant in IdleTracker."""

from plant import Plant

PLANTS = [
    Plant("expiry_overwrites_a_touch", "internal/idle/idle_wheel.cc",
          "slot.state.compare_exchange_strong(state, expired)", "slot.state.exchange(expired)"),
    Plant("epoch_is_dated_before_it_ends", "internal/idle/idle_ticker.h",
          "const bool epoch_ended = wheel_.EndEpoch();\n    const Nanos now = Now();",
          "const Nanos now = Now();\nconst bool epoch_ended = wheel_.EndEpoch();"),
]

// Not public. Chooses between standalone Asio and Boost's, and calls the chosen one `net`.
//
// Our code lives in namespaces named by TIMER_THREAD_ASIO_FLAVOR, so that one program can use both.

#ifndef TIMER_THREAD_INTEGRATIONS_ASIO_FLAVOR_H_
#define TIMER_THREAD_INTEGRATIONS_ASIO_FLAVOR_H_

#include "timer_thread/internal/engine/scheduler_access.h"

#if defined(TIMER_THREAD_BOOST_ASIO) || !__has_include(<asio/version.hpp>)
#include <boost/asio.hpp>  // IWYU pragma: export
#if __has_include(<boost/asio/recycling_allocator.hpp>)
#include <boost/asio/experimental/channel_error.hpp>
#endif
#define TIMER_THREAD_ASIO_FLAVOR boost_asio
#define TIMER_THREAD_ASIO_HAS(header) __has_include(<boost/asio/header.hpp>)  // NOLINT(*-macro-*)
namespace timer_thread::internal::boost_asio {
namespace net = ::boost::asio;
using ErrorCode = ::boost::system::error_code;
using SystemError = ::boost::system::system_error;
inline constexpr auto kDriverKind = DriverInfo::Kind::kBoostAsio;
}  // namespace timer_thread::internal::boost_asio
#else
#include <asio.hpp>  // IWYU pragma: export
#if __has_include(<asio/recycling_allocator.hpp>)
#include <asio/experimental/channel_error.hpp>
#endif
#define TIMER_THREAD_ASIO_FLAVOR standalone_asio
#define TIMER_THREAD_ASIO_HAS(header) __has_include(<asio/header.hpp>)  // NOLINT(*-macro-*)
namespace timer_thread::internal::standalone_asio {
namespace net = ::asio;
using ErrorCode = ::asio::error_code;
using SystemError = ::asio::system_error;
inline constexpr auto kDriverKind = DriverInfo::Kind::kStandaloneAsio;
}  // namespace timer_thread::internal::standalone_asio
#endif

#if !TIMER_THREAD_ASIO_HAS(cancellation_signal)
#error "timer_thread/integrations/asio.h needs Asio 1.20 or Boost 1.77, or later"
#endif

#endif  // TIMER_THREAD_INTEGRATIONS_ASIO_FLAVOR_H_

// Not public. Chooses between standalone Asio and Boost's, and calls the chosen one `net`.
//
// All that is built on it lives in namespaces named by TIMER_THREAD_ASIO_FLAVOR, so that the two
// can meet in one program. TIMER_THREAD_ASIO_1_22 stands for that version, Boost 1.79, or later.

#ifndef TIMER_THREAD_INTEGRATIONS_ASIO_FLAVOR_H_
#define TIMER_THREAD_INTEGRATIONS_ASIO_FLAVOR_H_

// IWYU pragma: begin_exports
#if defined(TIMER_THREAD_BOOST_ASIO) || !__has_include(<asio/version.hpp>)
#if !__has_include(<boost/asio/cancellation_signal.hpp>)
#error "timer_thread/integrations/asio.h needs Asio 1.20 or Boost 1.77, or later"
#endif
#include <boost/asio/any_io_executor.hpp>
#include <boost/asio/associated_allocator.hpp>
#include <boost/asio/associated_cancellation_slot.hpp>
#include <boost/asio/associated_executor.hpp>
#include <boost/asio/associator.hpp>
#include <boost/asio/async_result.hpp>
#include <boost/asio/bind_executor.hpp>
#include <boost/asio/cancellation_signal.hpp>
#include <boost/asio/error.hpp>
#include <boost/asio/executor_work_guard.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/posix/stream_descriptor.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/strand.hpp>
#include <boost/asio/system_executor.hpp>
#include <boost/system/system_error.hpp>
#if __has_include(<boost/asio/recycling_allocator.hpp>)
#include <boost/asio/experimental/channel_error.hpp>
#include <boost/asio/recycling_allocator.hpp>
#define TIMER_THREAD_ASIO_1_22
#endif
#define TIMER_THREAD_ASIO_FLAVOR boost_asio
namespace timer_thread::internal::boost_asio {
namespace net = ::boost::asio;
using ErrorCode = ::boost::system::error_code;
using SystemError = ::boost::system::system_error;
}  // namespace timer_thread::internal::boost_asio
#else
#if !__has_include(<asio/cancellation_signal.hpp>)
#error "timer_thread/integrations/asio.h needs Asio 1.20 or Boost 1.77, or later"
#endif
#include <asio/any_io_executor.hpp>
#include <asio/associated_allocator.hpp>
#include <asio/associated_cancellation_slot.hpp>
#include <asio/associated_executor.hpp>
#include <asio/associator.hpp>
#include <asio/async_result.hpp>
#include <asio/bind_executor.hpp>
#include <asio/cancellation_signal.hpp>
#include <asio/error.hpp>
#include <asio/executor_work_guard.hpp>
#include <asio/io_context.hpp>
#include <asio/posix/stream_descriptor.hpp>
#include <asio/post.hpp>
#include <asio/strand.hpp>
#include <asio/system_error.hpp>
#include <asio/system_executor.hpp>
#if __has_include(<asio/recycling_allocator.hpp>)
#include <asio/experimental/channel_error.hpp>
#include <asio/recycling_allocator.hpp>
#define TIMER_THREAD_ASIO_1_22
#endif
#define TIMER_THREAD_ASIO_FLAVOR standalone_asio
namespace timer_thread::internal::standalone_asio {
namespace net = ::asio;
using ErrorCode = ::asio::error_code;
using SystemError = ::asio::system_error;
}  // namespace timer_thread::internal::standalone_asio
#endif
// IWYU pragma: end_exports

#endif  // TIMER_THREAD_INTEGRATIONS_ASIO_FLAVOR_H_

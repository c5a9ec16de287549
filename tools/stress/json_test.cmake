# Standard output is one JSON object, whose figures add up.
execute_process(COMMAND ${STRESS} --seconds=0.5 --seed=4 --json
  OUTPUT_VARIABLE summary COMMAND_ERROR_IS_FATAL ANY)
string(JSON violation TYPE "${summary}" violation)
string(JSON resident GET "${summary}" memory resident_bytes late)
foreach(count groups scheduled fired cancelled dropped cancelled_or_dropped)
  string(JSON ${count} GET "${summary}" counts ${count})
endforeach()
math(EXPR ended "${fired} + ${cancelled} + ${dropped} + ${cancelled_or_dropped}")
if(NOT violation STREQUAL "NULL" OR resident EQUAL 0 OR groups EQUAL 0 OR ended EQUAL 0
    OR NOT ended EQUAL scheduled)
  message(FATAL_ERROR "Wrong summary: ${summary}")
endif()

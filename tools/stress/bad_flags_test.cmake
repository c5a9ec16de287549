# Each bad argument fails the run, with an error that names it.
foreach(argument --seconds=nan --threads=0 --queue=pile --buckets=1025 --timers=many --driver=
    --mix=cancel:1 --mix=schedule --faults=flood --no_such_flag stray)
  execute_process(COMMAND ${STRESS} ${argument} RESULT_VARIABLE status ERROR_VARIABLE error)
  string(REGEX MATCH "[a-z_]+" name ${argument})
  if(NOT status EQUAL 1 OR NOT error MATCHES "ERROR: .*${name}")
    message(FATAL_ERROR "${argument} gave status ${status} and: ${error}")
  endif()
endforeach()

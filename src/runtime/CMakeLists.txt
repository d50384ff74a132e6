tirc_room(runtime tirc_base -l:libxxhash.a ${CMAKE_DL_LIBS})

# The style sheet of the page of simulated tiers, as a C array.

function(forefeed_embed_advice_style source)
  forefeed_join_sources(text ${PROJECT_SOURCE_DIR}/src/advice/page.css)
  forefeed_byte_list(bytes "${text}")

  file(CONFIGURE OUTPUT ${source} CONTENT "const unsigned char fore_advice_style[] = {@bytes@ 0};\n" @ONLY)
endfunction()

forefeed_embed_advice_style(${PROJECT_BINARY_DIR}/advice_style.c)
target_sources(fore_advice PRIVATE ${PROJECT_BINARY_DIR}/advice_style.c)

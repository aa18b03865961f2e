# The style sheets of the pages that commands write, as C arrays.

function(forefeed_embed_style layer sheet)
  set(source ${PROJECT_BINARY_DIR}/${layer}_style.c)

  forefeed_join_sources(text ${PROJECT_SOURCE_DIR}/src/${layer}/${sheet})
  forefeed_byte_list(bytes "${text}")

  file(CONFIGURE OUTPUT ${source} CONTENT "const unsigned char fore_@layer@_style[] = {@bytes@ 0};\n" @ONLY)
  target_sources(fore_${layer} PRIVATE ${source})
endfunction()

forefeed_embed_style(format html.css)
forefeed_embed_style(advice page.css)
forefeed_embed_style(doctor page.css)

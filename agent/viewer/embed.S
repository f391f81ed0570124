// Puts the viewer's files into the library as C strings. The Makefile joins the modules into
// viewer.js.
        .macro  embed name, file
        .globl  \name
        .hidden \name
\name:
        .incbin "\file"
        .byte   0
        .endm

        .section .rodata
        embed   viewer_page, "agent/viewer/page.html"
        embed   viewer_style, "agent/viewer/style.css"
        embed   viewer_script, "viewer.js"

        .section .note.GNU-stack, "", @progbits

"""Programming languages that have no grammar here. Their files are searched as text, and stored under their suffix."""

import re

_SUFFIXES = """
Ada=adb ads; Apex=apex; Assembly=asm s; Astro=astro; Batch=bat cmd; Clojure=clj cljs cljc; COBOL=cob cbl;
CoffeeScript=coffee; Crystal=cr; Cython=pyx pxd; D=d; Dart=dart; Elixir=ex exs; Elm=elm; Emacs Lisp=el;
Erlang=erl hrl; F#=fs fsx; Fish=fish; Fortran=f f90 f95 f03 f08 for; GDScript=gd; Gleam=gleam; GLSL=glsl vert frag;
Groovy=groovy gradle; Haskell=hs lhs; Haxe=hx; HLSL=hlsl; Julia=jl; Lean=lean; Lisp=lisp; Lua=lua luau; Mojo=mojo;
Nim=nim; Nix=nix; Objective-C or MATLAB=m; Objective-C++=mm; OCaml=ml mli; Odin=odin; Pascal=pas dpr; Perl=pl pm;
PowerShell=ps1 psm1; Protocol Buffers=proto; PureScript=purs; QML=qml; R=r; Racket=rkt; Raku=raku;
Razor=razor cshtml; ReScript=res; SAS=sas; Scala=scala sc; Scheme=scm; Solidity=sol; SQL=sql; Starlark=bzl; Tcl=tcl;
Terraform=tf; Vala=vala; Verilog or V=v sv; VHDL=vhd vhdl; Vim script=vim; Visual Basic=vb bas; Zig=zig;
"""
UNPARSED = {
    suffix: name.strip() for name, listed in re.findall(r"([^;=]+)=([^;]+)", _SUFFIXES) for suffix in listed.split()
}

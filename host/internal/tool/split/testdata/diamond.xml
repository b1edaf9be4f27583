<?xml version="1.0" encoding="UTF-8"?>
<!-- A synthetic workflow. -->
<adag xmlns="http://pegasus.isi.edu/schema/DAX" version="2.1" name="diamond">
  <job id="A" name="prepare" runtime="1.5">
    <uses file="big" link="output" size="9000"/>
    <uses file="small" link="output" size="10"/>
  </job>
  <job id="B" name="range" runtime="1.5">
    <uses file="small" link="input" size="10"/>
    <uses file="b" link="output" size="7000"/>
  </job>
  <job id="C" name="range">
    <profile namespace="pegasus" key="runtime">1.5</profile>
    <uses name="big" link="input"/>
    <uses name="c" link="output" size="20"/>
  </job>
  <job id="D" name="analyse" runtime="1.5">
    <uses file="b" link="input" size="7000"/>
    <uses file="c" link="input" size="20"/>
  </job>
  <child ref="B"><parent ref="A"/></child>
  <child ref="C"><parent ref="A"/></child>
  <child ref="D"><parent ref="B"/><parent ref="C"/></child>
</adag>

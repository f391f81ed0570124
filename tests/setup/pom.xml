<?xml version="1.0" encoding="UTF-8"?>
<!-- The jars that the tests use. tools.sh copies each profile's into a folder of its name. -->
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <groupId>straddle</groupId>
  <artifactId>test-tools</artifactId>
  <version>0</version>
  <packaging>pom</packaging>
  <build>
    <directory>${straddle.scratch}</directory>
  </build>
  <profiles>
    <profile>
      <id>readers</id>
      <dependencies>
        <dependency>
          <groupId>org.openjdk.jmc</groupId>
          <artifactId>flightrecorder</artifactId>
          <version>9.1.2</version>
        </dependency>
        <dependency>
          <groupId>tools.profiler</groupId>
          <artifactId>jfr-converter</artifactId>
          <version>4.5</version>
        </dependency>
        <!-- Real sources for javac to compile, on every JDK. -->
        <dependency>
          <groupId>org.apache.commons</groupId>
          <artifactId>commons-lang3</artifactId>
          <version>3.17.0</version>
          <classifier>sources</classifier>
        </dependency>
      </dependencies>
    </profile>
    <profile>
      <id>rocksdb</id>
      <dependencies>
        <dependency>
          <groupId>org.rocksdb</groupId>
          <artifactId>rocksdbjni</artifactId>
          <version>10.10.1</version>
          <classifier>linux64</classifier>
        </dependency>
      </dependencies>
    </profile>
  </profiles>
</project>

name: ROS 2
on: [push, pull_request]
permissions:
  contents: read
jobs:
  colcon:
    runs-on: ubuntu-latest
    timeout-minutes: 40
    strategy:
      fail-fast: false
      matrix:
        distro: [humble, jazzy, kilted]
    container: ros:${{ matrix.distro }}
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/checkout@v4
        with:
          path: src/pcsimp_ros
      - name: Install the dependencies
        run: |
          apt-get update
          apt-get install -y python3-pip python3-matplotlib python3-tqdm
          rosdep update --rosdistro ${{ matrix.distro }}
          rosdep install --from-paths src --ignore-src -y --rosdistro ${{ matrix.distro }}
          # The bag libraries have no apt packages. NumPy must stay the one that ROS was built with.
          numpy=$(python3 -c 'import numpy; print(numpy.__version__)')
          PIP_BREAK_SYSTEM_PACKAGES=1 pip install "numpy==$numpy" 'rosbags>=0.11,<0.12' mcap zstandard
      - name: Build and test
        run: |
          source /opt/ros/${{ matrix.distro }}/setup.bash
          colcon build
          unset CI # the real recordings and the file format libraries are absent, so their tests skip
          colcon test --return-code-on-test-failure --event-handlers console_direct+

<?xml version="1.0"?>
<!--
  A 1.96 kg hexapod with hobby servos. x is forward, y left, z up; units are m, kg and rad.
  Each leg has a coxa (5 cm), a femur (7 cm) and a tibia (10 cm). With every joint at zero the
  robot stands: femurs level, tibias upright. Positive angles swing a leg forward (hip), raise it
  (knee) and move the foot outward (ankle). Inertias are those of solid boxes. Only the torso and
  the feet collide.
-->
<robot name="hexapod">
  <material name="shell"><color rgba="0.95 0.55 0.1 1"/></material>
  <material name="servo"><color rgba="0.22 0.24 0.28 1"/></material>
  <material name="strut"><color rgba="0.25 0.5 0.8 1"/></material>

  <link name="torso">
    <inertial>
      <origin xyz="0 0 0"/><mass value="1.0"/>
      <inertia ixx="1.54e-03" iyy="5.34e-03" izz="6.62e-03" ixy="0" ixz="0" iyz="0"/>
    </inertial>
    <visual><origin xyz="0 0 0"/><geometry><box size="0.25 0.13 0.04"/></geometry><material name="shell"/></visual>
    <collision><geometry><box size="0.25 0.13 0.04"/></geometry></collision>
  </link>

  <joint name="left_front_hip" type="revolute">
    <parent link="torso"/><child link="left_front_coxa"/>
    <origin xyz="0.12 0.06 0" rpy="0 0 0.785398"/><axis xyz="0 0 -1"/>
    <limit lower="-1" upper="1" effort="2" velocity="6"/>
  </joint>
  <link name="left_front_coxa">
    <inertial>
      <origin xyz="0.025 0 0"/><mass value="0.06"/>
      <inertia ixx="1.06e-05" iyy="1.86e-05" izz="1.70e-05" ixy="0" ixz="0" iyz="0"/>
    </inertial>
    <visual><origin xyz="0.025 0 0"/><geometry><box size="0.05 0.03 0.035"/></geometry><material name="servo"/></visual>
  </link>
  <joint name="left_front_knee" type="revolute">
    <parent link="left_front_coxa"/><child link="left_front_femur"/>
    <origin xyz="0.05 0 0" rpy="0 0 0"/><axis xyz="0 -1 0"/>
    <limit lower="-1" upper="1" effort="2" velocity="6"/>
  </joint>
  <link name="left_front_femur">
    <inertial>
      <origin xyz="0.035 0 0"/><mass value="0.06"/>
      <inertia ixx="4.42e-06" iyy="2.65e-05" izz="2.69e-05" ixy="0" ixz="0" iyz="0"/>
    </inertial>
    <visual><origin xyz="0.035 0 0"/><geometry><box size="0.07 0.022 0.02"/></geometry><material name="strut"/></visual>
  </link>
  <joint name="left_front_ankle" type="revolute">
    <parent link="left_front_femur"/><child link="left_front_tibia"/>
    <origin xyz="0.07 0 0" rpy="0 0 0"/><axis xyz="0 -1 0"/>
    <limit lower="-1" upper="1" effort="2" velocity="6"/>
  </joint>
  <link name="left_front_tibia">
    <inertial>
      <origin xyz="0 0 -0.045"/><mass value="0.04"/>
      <inertia ixx="4.10e-05" iyy="4.10e-05" izz="1.31e-06" ixy="0" ixz="0" iyz="0"/>
    </inertial>
    <visual><origin xyz="0 0 -0.045"/><geometry><box size="0.014 0.014 0.11"/></geometry><material name="servo"/></visual>
    <collision><origin xyz="0 0 -0.1"/><geometry><sphere radius="0.005"/></geometry></collision>
  </link>

  <joint name="left_middle_hip" type="revolute">
    <parent link="torso"/><child link="left_middle_coxa"/>
    <origin xyz="0 0.07 0" rpy="0 0 1.570796"/><axis xyz="0 0 -1"/>
    <limit lower="-1" upper="1" effort="2" velocity="6"/>
  </joint>
  <link name="left_middle_coxa">
    <inertial>
      <origin xyz="0.025 0 0"/><mass value="0.06"/>
      <inertia ixx="1.06e-05" iyy="1.86e-05" izz="1.70e-05" ixy="0" ixz="0" iyz="0"/>
    </inertial>
    <visual><origin xyz="0.025 0 0"/><geometry><box size="0.05 0.03 0.035"/></geometry><material name="servo"/></visual>
  </link>
  <joint name="left_middle_knee" type="revolute">
    <parent link="left_middle_coxa"/><child link="left_middle_femur"/>
    <origin xyz="0.05 0 0" rpy="0 0 0"/><axis xyz="0 -1 0"/>
    <limit lower="-1" upper="1" effort="2" velocity="6"/>
  </joint>
  <link name="left_middle_femur">
    <inertial>
      <origin xyz="0.035 0 0"/><mass value="0.06"/>
      <inertia ixx="4.42e-06" iyy="2.65e-05" izz="2.69e-05" ixy="0" ixz="0" iyz="0"/>
    </inertial>
    <visual><origin xyz="0.035 0 0"/><geometry><box size="0.07 0.022 0.02"/></geometry><material name="strut"/></visual>
  </link>
  <joint name="left_middle_ankle" type="revolute">
    <parent link="left_middle_femur"/><child link="left_middle_tibia"/>
    <origin xyz="0.07 0 0" rpy="0 0 0"/><axis xyz="0 -1 0"/>
    <limit lower="-1" upper="1" effort="2" velocity="6"/>
  </joint>
  <link name="left_middle_tibia">
    <inertial>
      <origin xyz="0 0 -0.045"/><mass value="0.04"/>
      <inertia ixx="4.10e-05" iyy="4.10e-05" izz="1.31e-06" ixy="0" ixz="0" iyz="0"/>
    </inertial>
    <visual><origin xyz="0 0 -0.045"/><geometry><box size="0.014 0.014 0.11"/></geometry><material name="servo"/></visual>
    <collision><origin xyz="0 0 -0.1"/><geometry><sphere radius="0.005"/></geometry></collision>
  </link>

  <joint name="left_rear_hip" type="revolute">
    <parent link="torso"/><child link="left_rear_coxa"/>
    <origin xyz="-0.12 0.06 0" rpy="0 0 2.356194"/><axis xyz="0 0 -1"/>
    <limit lower="-1" upper="1" effort="2" velocity="6"/>
  </joint>
  <link name="left_rear_coxa">
    <inertial>
      <origin xyz="0.025 0 0"/><mass value="0.06"/>
      <inertia ixx="1.06e-05" iyy="1.86e-05" izz="1.70e-05" ixy="0" ixz="0" iyz="0"/>
    </inertial>
    <visual><origin xyz="0.025 0 0"/><geometry><box size="0.05 0.03 0.035"/></geometry><material name="servo"/></visual>
  </link>
  <joint name="left_rear_knee" type="revolute">
    <parent link="left_rear_coxa"/><child link="left_rear_femur"/>
    <origin xyz="0.05 0 0" rpy="0 0 0"/><axis xyz="0 -1 0"/>
    <limit lower="-1" upper="1" effort="2" velocity="6"/>
  </joint>
  <link name="left_rear_femur">
    <inertial>
      <origin xyz="0.035 0 0"/><mass value="0.06"/>
      <inertia ixx="4.42e-06" iyy="2.65e-05" izz="2.69e-05" ixy="0" ixz="0" iyz="0"/>
    </inertial>
    <visual><origin xyz="0.035 0 0"/><geometry><box size="0.07 0.022 0.02"/></geometry><material name="strut"/></visual>
  </link>
  <joint name="left_rear_ankle" type="revolute">
    <parent link="left_rear_femur"/><child link="left_rear_tibia"/>
    <origin xyz="0.07 0 0" rpy="0 0 0"/><axis xyz="0 -1 0"/>
    <limit lower="-1" upper="1" effort="2" velocity="6"/>
  </joint>
  <link name="left_rear_tibia">
    <inertial>
      <origin xyz="0 0 -0.045"/><mass value="0.04"/>
      <inertia ixx="4.10e-05" iyy="4.10e-05" izz="1.31e-06" ixy="0" ixz="0" iyz="0"/>
    </inertial>
    <visual><origin xyz="0 0 -0.045"/><geometry><box size="0.014 0.014 0.11"/></geometry><material name="servo"/></visual>
    <collision><origin xyz="0 0 -0.1"/><geometry><sphere radius="0.005"/></geometry></collision>
  </link>

  <joint name="right_front_hip" type="revolute">
    <parent link="torso"/><child link="right_front_coxa"/>
    <origin xyz="0.12 -0.06 0" rpy="0 0 -0.785398"/><axis xyz="0 0 1"/>
    <limit lower="-1" upper="1" effort="2" velocity="6"/>
  </joint>
  <link name="right_front_coxa">
    <inertial>
      <origin xyz="0.025 0 0"/><mass value="0.06"/>
      <inertia ixx="1.06e-05" iyy="1.86e-05" izz="1.70e-05" ixy="0" ixz="0" iyz="0"/>
    </inertial>
    <visual><origin xyz="0.025 0 0"/><geometry><box size="0.05 0.03 0.035"/></geometry><material name="servo"/></visual>
  </link>
  <joint name="right_front_knee" type="revolute">
    <parent link="right_front_coxa"/><child link="right_front_femur"/>
    <origin xyz="0.05 0 0" rpy="0 0 0"/><axis xyz="0 -1 0"/>
    <limit lower="-1" upper="1" effort="2" velocity="6"/>
  </joint>
  <link name="right_front_femur">
    <inertial>
      <origin xyz="0.035 0 0"/><mass value="0.06"/>
      <inertia ixx="4.42e-06" iyy="2.65e-05" izz="2.69e-05" ixy="0" ixz="0" iyz="0"/>
    </inertial>
    <visual><origin xyz="0.035 0 0"/><geometry><box size="0.07 0.022 0.02"/></geometry><material name="strut"/></visual>
  </link>
  <joint name="right_front_ankle" type="revolute">
    <parent link="right_front_femur"/><child link="right_front_tibia"/>
    <origin xyz="0.07 0 0" rpy="0 0 0"/><axis xyz="0 -1 0"/>
    <limit lower="-1" upper="1" effort="2" velocity="6"/>
  </joint>
  <link name="right_front_tibia">
    <inertial>
      <origin xyz="0 0 -0.045"/><mass value="0.04"/>
      <inertia ixx="4.10e-05" iyy="4.10e-05" izz="1.31e-06" ixy="0" ixz="0" iyz="0"/>
    </inertial>
    <visual><origin xyz="0 0 -0.045"/><geometry><box size="0.014 0.014 0.11"/></geometry><material name="servo"/></visual>
    <collision><origin xyz="0 0 -0.1"/><geometry><sphere radius="0.005"/></geometry></collision>
  </link>

  <joint name="right_middle_hip" type="revolute">
    <parent link="torso"/><child link="right_middle_coxa"/>
    <origin xyz="0 -0.07 0" rpy="0 0 -1.570796"/><axis xyz="0 0 1"/>
    <limit lower="-1" upper="1" effort="2" velocity="6"/>
  </joint>
  <link name="right_middle_coxa">
    <inertial>
      <origin xyz="0.025 0 0"/><mass value="0.06"/>
      <inertia ixx="1.06e-05" iyy="1.86e-05" izz="1.70e-05" ixy="0" ixz="0" iyz="0"/>
    </inertial>
    <visual><origin xyz="0.025 0 0"/><geometry><box size="0.05 0.03 0.035"/></geometry><material name="servo"/></visual>
  </link>
  <joint name="right_middle_knee" type="revolute">
    <parent link="right_middle_coxa"/><child link="right_middle_femur"/>
    <origin xyz="0.05 0 0" rpy="0 0 0"/><axis xyz="0 -1 0"/>
    <limit lower="-1" upper="1" effort="2" velocity="6"/>
  </joint>
  <link name="right_middle_femur">
    <inertial>
      <origin xyz="0.035 0 0"/><mass value="0.06"/>
      <inertia ixx="4.42e-06" iyy="2.65e-05" izz="2.69e-05" ixy="0" ixz="0" iyz="0"/>
    </inertial>
    <visual><origin xyz="0.035 0 0"/><geometry><box size="0.07 0.022 0.02"/></geometry><material name="strut"/></visual>
  </link>
  <joint name="right_middle_ankle" type="revolute">
    <parent link="right_middle_femur"/><child link="right_middle_tibia"/>
    <origin xyz="0.07 0 0" rpy="0 0 0"/><axis xyz="0 -1 0"/>
    <limit lower="-1" upper="1" effort="2" velocity="6"/>
  </joint>
  <link name="right_middle_tibia">
    <inertial>
      <origin xyz="0 0 -0.045"/><mass value="0.04"/>
      <inertia ixx="4.10e-05" iyy="4.10e-05" izz="1.31e-06" ixy="0" ixz="0" iyz="0"/>
    </inertial>
    <visual><origin xyz="0 0 -0.045"/><geometry><box size="0.014 0.014 0.11"/></geometry><material name="servo"/></visual>
    <collision><origin xyz="0 0 -0.1"/><geometry><sphere radius="0.005"/></geometry></collision>
  </link>

  <joint name="right_rear_hip" type="revolute">
    <parent link="torso"/><child link="right_rear_coxa"/>
    <origin xyz="-0.12 -0.06 0" rpy="0 0 -2.356194"/><axis xyz="0 0 1"/>
    <limit lower="-1" upper="1" effort="2" velocity="6"/>
  </joint>
  <link name="right_rear_coxa">
    <inertial>
      <origin xyz="0.025 0 0"/><mass value="0.06"/>
      <inertia ixx="1.06e-05" iyy="1.86e-05" izz="1.70e-05" ixy="0" ixz="0" iyz="0"/>
    </inertial>
    <visual><origin xyz="0.025 0 0"/><geometry><box size="0.05 0.03 0.035"/></geometry><material name="servo"/></visual>
  </link>
  <joint name="right_rear_knee" type="revolute">
    <parent link="right_rear_coxa"/><child link="right_rear_femur"/>
    <origin xyz="0.05 0 0" rpy="0 0 0"/><axis xyz="0 -1 0"/>
    <limit lower="-1" upper="1" effort="2" velocity="6"/>
  </joint>
  <link name="right_rear_femur">
    <inertial>
      <origin xyz="0.035 0 0"/><mass value="0.06"/>
      <inertia ixx="4.42e-06" iyy="2.65e-05" izz="2.69e-05" ixy="0" ixz="0" iyz="0"/>
    </inertial>
    <visual><origin xyz="0.035 0 0"/><geometry><box size="0.07 0.022 0.02"/></geometry><material name="strut"/></visual>
  </link>
  <joint name="right_rear_ankle" type="revolute">
    <parent link="right_rear_femur"/><child link="right_rear_tibia"/>
    <origin xyz="0.07 0 0" rpy="0 0 0"/><axis xyz="0 -1 0"/>
    <limit lower="-1" upper="1" effort="2" velocity="6"/>
  </joint>
  <link name="right_rear_tibia">
    <inertial>
      <origin xyz="0 0 -0.045"/><mass value="0.04"/>
      <inertia ixx="4.10e-05" iyy="4.10e-05" izz="1.31e-06" ixy="0" ixz="0" iyz="0"/>
    </inertial>
    <visual><origin xyz="0 0 -0.045"/><geometry><box size="0.014 0.014 0.11"/></geometry><material name="servo"/></visual>
    <collision><origin xyz="0 0 -0.1"/><geometry><sphere radius="0.005"/></geometry></collision>
  </link>
</robot>

-1 |user u4:0.4 u7:0.4 |ad a11 a12
-1 |user u4:0.7 u5:0.7 |ad a7 a10
1 |user u5:1.2 u7:1.4 |ad a11 a12
1 |user u3:0.4 u7:0.3 |ad a8 a9
-1 |user u1:0.7 u5:1.3 |ad a6 a8
1 |user u3:1.2 u5:0.4 |ad a6 a9

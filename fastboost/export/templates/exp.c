/* e^x for x <= 0, so that no maths library is needed */
static double ${p}_exp(double x) {
    double result = 1, power = 0.5;
    if (x < -700) return 0;
    int halvings = (int)(0.5 - x * 1.4426950408889634);
    x += halvings * 0.6931471805599453;
    for (int i = 14; i > 0; i--) result = 1 + result * x / i;
    for (; halvings; halvings /= 2, power *= power) result *= halvings % 2 ? power : 1;
    return result;
}
